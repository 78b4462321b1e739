"""zt.zstd-seekable/1 against the reference, and ztconvert.planes/1 against its specification."""

import re
from pathlib import Path

import gguf
import ml_dtypes
import models
import numpy as np
import planes_reference
import pytest
import ztensor
from command import ROOT, cat, ok, peer, refused, sha256
from safetensors.numpy import save_file
from zt_blobs import blobs

ZSTD = "zt.zstd-seekable/1"
PLANES = "ztconvert.planes/1"


def samples():
    """Arrays by name, each with the share of its size that planes may take."""
    random = np.random.default_rng(1)
    normal = random.normal(0, 0.02, 32 * 1001).astype(np.float32)
    odd = normal[:-1]
    return {
        "bf16": (odd.astype(ml_dtypes.bfloat16), 0.68),
        "f16": (odd.astype(np.float16), 0.88),
        "f32": (odd, 0.85),
        "f64": (random.normal(0, 0.02, 9001), 0.91),
        "widened": (odd.astype(ml_dtypes.bfloat16).astype(np.float32), 0.35),
        "fp8": ((odd * 2000).astype(ml_dtypes.float8_e4m3fn), 0.85),
        "i8": ((odd * 1000).astype(np.int8), 0.83),
        "positions": (np.arange(20_000), 0.05),
        "mask": (np.tri(200, dtype=np.float32), 0.03),
        "q8_0": (gguf.quantize(normal, gguf.GGMLQuantizationType.Q8_0), 1.01),
        "noise": (random.integers(256, size=40_001, dtype=np.uint8), 1.01),
        "scalar": (np.array(1.5, np.float32), 16),
        "empty": (np.zeros((0, 3), np.float32), 0),
    }


@pytest.fixture
def plain():
    save_file({name: array for name, (array, _) in samples().items()}, "m.safetensors")
    return "m.safetensors"


@pytest.mark.parametrize("options", ["", ",frame=4KiB,level=9"])
def test_the_reference_reads_our_zstd(plain, options):
    ok("--encode", ZSTD + options, plain, "m.zt")
    peer(models.REFERENCE, "verify", "m.zt")
    source, stored = ztensor.open("m.zt"), blobs("m.zt")
    for name, (array, _) in samples().items():
        assert source[name].tobytes() == array.tobytes(), name
    assert len(stored["mask"][1]) < 5000


def test_we_read_the_zstd_of_the_reference():
    contents = {"empty": b"", "byte": b"x", "frame": b"ab" * 2**19, "frames": b"abc" * 2**20}
    with ztensor.Writer("m.zt", canonical=False) as out:
        for name, data in contents.items():
            out.add(name, data, [len(data)], "u8", encoding=ZSTD)
    ok("verify", "m.zt")
    for name, data in contents.items():
        assert cat("m.zt", name) == data, name


@pytest.mark.parametrize("options", ["", ",frame=9KiB"])
def test_a_decoder_written_from_the_specification_reads_our_planes(plain, options):
    ok("--encode", PLANES + options, plain, "m.zt")
    stored, methods = blobs("m.zt"), set()
    for name, (array, share) in samples().items():
        if array.size:  # an empty part is stored without an encoding
            assert planes_reference.decode(stored[name][1], methods) == array.tobytes(), name
        assert options or len(stored[name][1]) <= share * array.nbytes, name
    assert methods == {0, 1, 2, 3}


def test_the_example_in_the_specification_decodes():
    page = (ROOT / "docs/planes.md").read_text()
    decoded, stored = page.split("```\ndecoded")[1].split("```")[0].split("\n\n")
    digits = "".join(line.strip().split("  ")[0] for line in stored.splitlines())
    values = np.array([1, -1.5, 0.5, 1.25, 0.25, -1, 1.75, 0.75], ml_dtypes.bfloat16)
    assert bytes.fromhex(decoded) == values.tobytes()
    assert planes_reference.decode(bytes.fromhex(digits), set()) == values.tobytes()


def test_that_decoder_agrees_with_the_known_answers():
    def field(vector, name):
        spelled = re.search(rf'\b{name}:((?:\s*"\w*")+)', vector)[1]
        return bytes.fromhex(spelled.replace('"', ""))

    descriptor = (ROOT / "vocab-registry/encodings/ztconvert.planes-1.textproto").read_text()
    vectors = descriptor.split("vectors {")[1:]
    assert vectors
    for vector in vectors:
        try:
            decoded = planes_reference.decode(field(vector, "encoded_hex"), set())
        except ValueError:
            decoded = None
        assert (decoded == field(vector, "hex")) == ("breaks" not in vector), vector


@pytest.mark.parametrize("encoding", [ZSTD, PLANES])
def test_an_encoded_file_is_the_same_on_any_threads_and_gives_back_its_source(plain, encoding):
    for threads in (1, 5):
        ok("--encode", f"{encoding},frame=4KiB", "--threads", threads, plain, f"{threads}.zt")
    assert sha256("1.zt") == sha256("5.zt")
    assert ok("id", "1.zt").text == ok("id", plain).text
    ok("1.zt", "back.safetensors")
    assert sha256("back.safetensors") == sha256(plain)


@pytest.mark.parametrize("encoding", [ZSTD, PLANES])
def test_damage_stops_only_the_work_that_reads_it(plain, encoding):
    ok("--encode", encoding, plain, "m.zt")
    raw = bytearray(Path("m.zt").read_bytes())
    raw[blobs("m.zt")["widened"][0] + 5000] ^= 4
    Path("m.zt").write_bytes(raw)
    for command in (("verify", "m.zt"), ("m.zt", "out.safetensors")):
        error = refused(*command)
        assert error["rule"] == "Encoding"
        assert all(word in error["message"] for word in ("m.zt", "widened", "frame 1 of 1"))
    ok("--exclude", "widened", "m.zt", "out.safetensors")


def test_planes_stores_real_weights_in_no_more_than_zipnn_does():
    source = models.hub_folder() / "model.safetensors"
    ok("--encode", PLANES, "--no-sync", source, "m.zt")
    assert sum(len(stored) for _, stored in blobs("m.zt").values()) < 0.6666 * source.stat().st_size
    assert Path("m.zt").stat().st_size < 0.670 * source.stat().st_size  # with padding
    ok("diff", "m.zt", source)
