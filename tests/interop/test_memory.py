"""Memory follows neither the threads nor the shape of a chunk, and each chunk is read few times."""

import sys
import zipfile

import h5py
import icechunk
import numpy as np
import pytest
import zarr
from command import BINARY, ok, peer
from safetensors.numpy import save_file

BUDGET_MIB = 128
SHAPE = (8704, 4096)  # 136 MiB of f32, which is over the budget
TALL = (SHAPE[0], 32)

# A child inherits its parent's peak, so a small parent takes the measure.
MEASURE = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
read = open(f"/proc/{child.pid}/io").read().split()[1]
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss, read)
"""

CONVERTED = {
    "zstd.zt": "--encode=zstd,level=1",
    "long-frames.zt": "--encode=zstd,level=1,frame=16MiB",
    "planes.zt": "--encode=planes",
    "q8.zt": "--quantize=gguf.q8_0/1 --encode=zstd,level=1",
    "zstd.icechunk": "-o codec=zstd",
}
ROUTES = {
    "copy": "--no-sync {input} out.zt",
    "cast": "--no-sync --dequantize=bf16 --cast=bf16 {input} out.zt",
    "quantize": "--no-sync --quantize=gguf.q4_0/1 --allow-loss=requantize {input} out.zt",
    "zstd": "--no-sync --encode=zstd,level=1 {input} out.zt",
    "planes": "--no-sync --encode=planes {input} out.zt",
    "commit": "--no-sync -o codec=zstd {input} out.icechunk",
    "verify": "verify {input}",
    "cat": "cat {input} w",
    "values": "cat --as=f32 {input} w",
    "diff": "diff {input} {input}",
    "diff values": "diff {input} {other}",
}
# Every input and every route, paired so that large granules meet the routes that hold the most.
CASES = [
    ("plain.safetensors", "planes"),
    ("zstd.zt", "cast"),
    ("zstd.zt", "values"),
    ("long-frames.zt", "commit"),
    ("long-frames.zt", "diff values"),
    ("planes.zt", "verify"),
    ("q8.zt", "quantize"),
    ("zstd.icechunk", "zstd"),
    ("zstd.icechunk", "diff"),
    ("tall.icechunk", "cast"),
    ("tall.h5", "copy"),
    ("transposed.npz", "cat"),
]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    values = np.random.default_rng(0).integers(-99, 99, SHAPE, np.int8).astype(np.float32)
    save_file({"w": values}, folder / "plain.safetensors")
    for name, options in CONVERTED.items():
        ok("--no-sync", *options.split(), folder / "plain.safetensors", folder / name)
    storage = icechunk.local_filesystem_storage(str(folder / "tall.icechunk"))
    with icechunk.Repository.create(storage).transaction("main", message="tall") as store:
        zarr.create_array(store, name="w", data=values, chunks=TALL)
    with h5py.File(folder / "tall.h5", "w") as file:
        file.create_dataset("w", data=values, chunks=TALL, compression=1)
    with (
        zipfile.ZipFile(
            folder / "transposed.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as npz,
        npz.open("w.npy", "w") as member,
    ):
        np.save(member, np.sign(values).reshape(SHAPE[::-1]).T)
    return folder


def measure(*words):
    """The exit status, the peak in MiB, and the count of bytes read."""
    status, kib, read = map(int, peer(sys.executable, "-S", "-c", MEASURE, BINARY, *words).split())
    return status, kib / 1024, read


def size_of(path):
    return sum(each.stat().st_size for each in [path, *path.rglob("*")])


@pytest.mark.parametrize(("name", "route"), CASES)
def test_every_route_keeps_to_the_budget_and_reads_its_input_few_times(inputs, name, route):
    other = inputs / "q8.zt"
    words = ROUTES[route].format(input=inputs / name, other=other).split()
    status, peak, read = measure("--threads", 256, *words)
    assert status == (1 if route == "diff values" else 0)
    assert peak < BUDGET_MIB
    scratch = size_of(inputs / "plain.safetensors") if name.startswith("t") else 0
    assert read < 4 * (size_of(inputs / name) + scratch) + 2 * size_of(other)


@pytest.mark.parametrize("name", ["tall.icechunk", "tall.h5"])
def test_tall_chunks_give_their_values(inputs, name):
    ok("diff", inputs / name, inputs / "plain.safetensors")


@pytest.mark.parametrize(
    "words", ["--encode=zstd,level=12 out.zt", "-o codec=zstd -o level=12 out.icechunk"]
)
def test_compressors_keep_to_the_budget(words):
    save_file({"w": np.arange(10 << 20, dtype=np.uint32) * 2654435761}, "m.safetensors")
    status, peak, _ = measure("--threads", 256, "--no-sync", "m.safetensors", *words.split())
    assert status == 0 and peak < BUDGET_MIB
