""".zt, both ways with the reference's `zt` command and its `ztensor` package."""

import os
import shutil
import struct
from pathlib import Path

import craft
import models
import pytest
import ztensor
from command import BINARY, ROOT, cat, execute, ok, peer, refused, report, sha256, tensors

ZSTD = "zt.zstd-seekable/1"


def zt(*args):
    return peer(models.REFERENCE, *args)


def content(path):
    """Every part's bytes, as the reference reads them."""
    with ztensor.open(str(path)) as source:
        return {(n, p): t[p].tobytes() for n, t in source.items() for p in t.parts}


def same_id(*paths):
    ids = {zt("id", path) for path in paths} | {ok("id", path).text for path in paths}
    return len(ids) == 1


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    """zt_writer.cpp, built against the public headers and the shared library."""
    program = tmp_path_factory.mktemp("writer") / "zt_writer"
    lib = BINARY.parents[1] / "lib"
    flags = ["-std=c++20", f"-I{ROOT}/framework/include", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lzt"]
    peer(os.environ.get("CXX", "c++"), ROOT / "tests/interop/zt_writer.cpp", *flags, "-o", program)
    return program


@pytest.fixture
def theirs():
    """A canonical file with a little of everything."""
    twin = craft.noise(200_000)
    sparse = {
        "indices": {"dtype": "u32", "data": struct.pack("<2I", 0, 2)},
        "indptr": {"dtype": "u32", "data": struct.pack("<3I", 0, 1, 2)},
        "values": {"dtype": "f32", "data": struct.pack("<2f", 1, 2)},
    }
    vendor = {"q": {"dtype": "u8", "data": b"abc"}, "scales": {"dtype": "f16", "data": b"de"}}
    with ztensor.Writer("theirs.zt") as out:
        floats = [0.5, -0.0, 0.1, 1e5, 2.0**-24, float("inf"), float("nan")]
        out.set_attributes({"floats": floats, "z": [-(2**63), 2**64 - 1, None, {"k": True}]})
        out.add("a", twin, [50_000], "f32")
        out.add("bool", b"\0\1", [2], "u8", logical="bool")
        out.add_object("csr", [2, 3], sparse, "zt.sparse_csr/1")
        out.add("empty", b"", [0, 3], "f16")
        out.add("late twin", twin[:-1] + b"!", [100_000], "bf16")
        out.add("none", b"", [0], "i64")
        out.add("scalar", b"four", [], "i32")
        out.add("twin", twin, [200_000], "u8")
        out.add_object("vendor", [5], vendor, "acme.q/1", {"group": 32, "by": ["x"]})
        out.add("\u00e9", craft.noise(65536), [65536], "i8")
    return "theirs.zt"


def test_their_canonical_file_is_ours_byte_for_byte(theirs, writer):
    ok("verify", "--canonical", theirs)
    ok(theirs, "sink.zt")
    peer(writer, "copy", theirs, "writer.zt")
    assert sha256("sink.zt") == sha256("writer.zt") == sha256(theirs)
    assert same_id(theirs)
    for (name, part), data in content(theirs).items():
        assert cat(theirs, name, "--part", part) == data


@pytest.mark.parametrize("alignment", [[], ["--align", 4096], ["--align", 2**20]])
def test_a_conversion_gives_the_bytes_of_theirs(alignment):
    parts = [craft.f32("zz", 3, 5), craft.f32("empty", 0), craft.blocks("q", 12, 2, 256)]
    source = craft.gguf("m.gguf", parts, craft.EVERY_VALUE_TYPE)
    zt("convert", source, "theirs.zt", *alignment)
    ok("--no-origin", *alignment, source, "ours.zt")
    assert sha256("ours.zt") == sha256("theirs.zt")
    ok(source, "origin.zt")
    assert same_id("theirs.zt", "origin.zt")
    assert ok("id", source).text == zt("id", "theirs.zt")


@pytest.mark.parametrize(
    "flags", [[], ["-o", "shard_digest=sha256", "--align", 4096], ["--encode", ZSTD]]
)
def test_they_read_our_shards(theirs, flags):
    ok("--max-shard-size", "300K", *flags, theirs, "m.zt")
    shards = list(Path().glob("m-*-of-*.zt"))
    assert len(shards) > 1 and all(shard.stat().st_size <= 300_000 for shard in shards)
    assert "shard digests verified" in zt("verify", "m.zt", "--deep")
    assert content("m.zt") == content(theirs) and same_id("m.zt", theirs)
    ok("verify", "--deep", "m.zt")

    shards[0].rename("renamed")
    ok("m.zt", "merged.zt")
    assert sha256("merged.zt") == sha256(theirs)
    Path("renamed").unlink()
    assert shards[0].name in refused("m.zt", "out.zt")["message"]
    ok("verify", "--no-shards", "m.zt")


def test_an_overlay_is_read_by_both(theirs, writer):
    shutil.copy(theirs, "lora-base.zt")
    peer(writer, "overlay", "lora-base.zt", "lora.zt")
    assert Path("lora.zt").stat().st_size < 3 * 65536
    zt("verify", "lora.zt", "--deep")
    assert content("lora.zt") == {**content(theirs), ("delta", "data"): b"ours"}
    zt("convert", "lora.zt", "their-flat.zt")
    ok("lora.zt", "our-flat.zt")
    assert sha256("our-flat.zt") == sha256("their-flat.zt")


def test_each_appends_as_the_other_does(theirs, writer):
    shutil.copy(theirs, "ours.zt")
    peer(writer, "append", "ours.zt", "more")
    with ztensor.Writer(theirs, canonical=False, append=True) as out:
        out.add("more", b"appended", [8], "u8")
    assert sha256("ours.zt") == sha256(theirs)
    assert cat(theirs, "more") == b"appended"
    assert refused("verify", "--canonical", theirs)["rule"] == "CanonicalForm"


def test_encoded_parts_go_both_ways():
    data = craft.noise(1000) * 3000
    with ztensor.Writer("theirs.zt", canonical=False) as out:
        out.add("t", data, [len(data)], "u8", encoding=ZSTD)
    for threads in (1, 3):
        ok("--encode", ZSTD, "--threads", threads, "theirs.zt", f"{threads}.zt")
    assert sha256("1.zt") == sha256("3.zt") and Path("1.zt").stat().st_size < len(data) / 10
    assert content("1.zt") == {("t", "data"): data} and same_id("1.zt", "theirs.zt")


def test_untidy_text_gives_a_file_that_they_accept():
    keys = [craft.ARCHITECTURE, ("token", "str", b"\xff")]
    source = craft.gguf("m.gguf", [craft.f32("e\u0301", 4)], keys)
    assert "NFC" in ok(source, "m.zt").stderr
    zt("verify", "m.zt")
    assert execute(BINARY, "verify", "--canonical", "m.zt").status == 1
    assert list(tensors("m.zt")) == ["e\u0301"]
    assert ztensor.open("m.zt").attributes["token"] == b"\xff"
    assert report("info", "m.zt")["attributes"] == report("info", source)["attributes"]


def test_a_folder_gets_model_zt(theirs):
    ok("--to", "zt", theirs, "out/")
    assert sha256("out/model.zt") == sha256(theirs)
