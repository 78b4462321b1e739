"""One model in every format and arrangement, for the tests of a store."""

import functools
import tempfile
from pathlib import Path

import craft
import h5py
import numpy as np
import onnx
import torch
from command import ok

# What is named as the input. One that ends in "/" is a folder.
INPUTS = [
    "m.gguf",
    "m.zt",
    "m.safetensors",
    "packed.zt",
    "split/m-00002-of-00003.gguf",
    "shards/m.zt",
    "hub/model.safetensors.index.json",
    "hub/",
    "m.icechunk/",
    "packed.icechunk/",
    "m.pt",
    "old.pt",
    "m.npz",
    "m.onnx",
    "m.h5",
]


def write(folder: Path) -> None:
    """Each tensor is longer than what opening a remote file brings."""
    tensors = [craft.f32(name, 150, 200) for name in "cab"]
    source = craft.gguf(str(folder / "m.gguf"), tensors)
    cut = ["--max-shard-size", "150K"]
    for name in ("split", "shards"):
        (folder / name).mkdir()
    for name, *options in (
        ["m.zt"],
        ["m.safetensors"],
        ["packed.zt", "--encode", "zstd"],
        ["split/m.gguf", *cut],
        ["shards/m.zt", *cut],
        ["hub/", "--to", "safetensors", *cut],
        ["m.icechunk", "-o", "chunk-size=80K"],
        ["packed.icechunk", "-o", "codec=zstd"],
    ):
        ok("--no-sync", source, f"{folder}/{name}", *options)

    arrays = {t[0]: np.frombuffer(t[3], "f4").reshape(150, 200).copy() for t in tensors}
    state = {name: torch.from_numpy(array).T for name, array in arrays.items()}
    torch.save(state, folder / "m.pt")
    torch.save(state, folder / "old.pt", _use_new_zipfile_serialization=False)
    np.savez_compressed(folder / "m.npz", allow_pickle=False, **arrays)
    initializers = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], initializers))
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="m.data")
    with h5py.File(folder / "m.h5", "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression="gzip" if name == "a" else None)


@functools.cache
def files() -> dict[str, bytes]:
    """By relative name."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        paths = filter(Path.is_file, Path(folder).rglob("*"))
        return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def files_of(name: str) -> dict[str, bytes]:
    """Those that the input needs."""
    starts = (name.partition("/")[0], "m.data")
    return {path: content for path, content in files().items() if path.startswith(starts)}


def reads_as_from_a_disk(name: str, root: str) -> bool:
    """Whether the input under the URL `root` converts to what its local copy does."""
    for path, content in files_of(name).items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)
    for source, target in ((name, "local.zt"), (root + name, "remote.zt")):
        ok("--no-sync", "--allow-loss", "graph", source, target)
    return Path("remote.zt").read_bytes() == Path("local.zt").read_bytes()
