"""The icechunk and zarr packages read the arrays that we write, and the source comes back."""

import asyncio
import json
from pathlib import Path
from urllib.parse import unquote

import craft
import icechunk
import models
import numpy as np
import pytest
import zarr
from command import ok, refused, sha256
from repos import assert_reads_as_zarr, commit, create, model, repository, root
from zarr.core.buffer import default_buffer_prototype

pytestmark = pytest.mark.filterwarnings("ignore")


def test_our_virtual_references_copy_nothing_and_the_library_follows_them():
    create(config=icechunk.RepositoryConfig(inline_chunk_threshold_bytes=77)).save_config()
    prime = craft.noise(4 * 1009 * 3)
    source = craft.safetensors("in put/m.safetensors", [("w", "F32", [1009, 3], prime)])
    prefix = source.absolute().parent.as_uri() + "/"
    ok(*commit(f"repo/../{source}", virtual="true", chunk_size=1000))
    assert not Path("repo/chunks").exists()
    access = {unquote(prefix): icechunk.credentials.LocalFileSystemAccess}
    repo = repository(authorize_virtual_chunk_access=access)
    assert repo.config.inline_chunk_threshold_bytes == 77
    assert root(repo)["w"][...].tobytes() == prime
    ok("--allow-url", prefix, "repo", "back.safetensors")
    assert sha256("back.safetensors") == sha256(source)

    assert "virtual" in refused(*commit(source, "--cast", "f16", virtual="true"))["message"]
    source.write_bytes(source.read_bytes()[:-1] + b"!")
    assert "has changed" in refused("--allow-url", prefix, "repo", "m.zt")["message"]


@pytest.mark.parametrize("codec", ["none", "zstd", "gzip", "blosc"])
def test_zarr_reads_what_we_write(codec):
    shapes = {
        "scalar": [],
        "empty": [0, 3],
        "even": [64, 32],
        "prime": [1009],
        "deep": [3, 1009, 2],
    }
    content = {
        n: np.arange(np.prod(s, dtype=int), dtype="i4").reshape(s) for n, s in shapes.items()
    }
    source = craft.safetensors(
        "m.safetensors", [(n, "I32", a.shape, a.tobytes()) for n, a in content.items()]
    )
    ok(*commit(source, codec=codec, chunk_size=1000))
    for name, values in content.items():
        np.testing.assert_array_equal(root()[name][...], values, strict=True)
        assert np.prod(root()[name].chunks) * 4 <= 1000
    ok("repo", "back.safetensors")
    assert sha256("back.safetensors") == sha256(source)


def test_types_that_zarr_lacks_are_unsigned_unless_asked_for():
    bits = craft.noise(8)
    content = [("h", "BF16", [4], bits), ("q", "F8_E4M3", [8], bits), ("t", "F4", [16], bits)]
    source = craft.safetensors("m.safetensors", content)
    ok(*commit(source, tag="plain"))
    assert (root()["h"].dtype, root()["h"].attrs["ztconvert"]["dtype"]) == ("u2", "bf16")
    assert (root()["q"].dtype, root()["q"].attrs["ztconvert"]["type"]) == ("u1", "f8_e4m3fn")
    assert root()["t"].attrs["ztconvert"]["shape"] == [16]
    assert {root()[name][...].tobytes() for name in ("h", "q", "t/data")} == {bits}

    ok(*commit(source, extension_types="true"))
    store = repository().readonly_session("main").store
    for name, data_type in [("h", "bfloat16"), ("q", "float8_e4m3fn")]:
        stored = asyncio.run(store.get(f"{name}/zarr.json", default_buffer_prototype()))
        assert json.loads(stored.to_bytes())["data_type"] == data_type
    for ref in ("plain", "main"):
        ok("--force", "-i", f"ref={ref}", "repo", "back.safetensors")
        assert sha256("back.safetensors") == sha256(source)


def test_our_attribute_on_an_array_of_other_values_is_refused():
    ok(*commit(craft.safetensors("m.safetensors", [("h", "BF16", [4], craft.noise(8))])))
    with repository().transaction("main", message="as f16") as store:
        attributes = root()["h"].attrs.asdict()
        zarr.create_array(store, name="copy", data=np.ones(4, "f2"), attributes=attributes)
    assert "float16" in refused("repo", "m.zt")["message"]


def flip_a_byte_of(content):
    (path,) = (path for path in Path("repo/chunks").iterdir() if path.read_bytes() == content)
    path.write_bytes(bytes([content[0] ^ 1]) + content[1:])


EDITS = {
    "a chunk": lambda group: group["a"].__setitem__(0, ~group["a"][0]),
    "all chunks to the fill value": lambda group: group["a"].__setitem__(..., 0),
    "longer": lambda group: group["a"].resize((300_000,)),
    "shorter": lambda group: group["a"].resize((150_000,)),
    "the attributes of its neighbour": lambda group: group["a"].attrs.put(group["b"].attrs),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_array_that_the_library_edits_is_not_corrupt_and_the_others_are_still_checked(edit):
    source = model(a=1, b=1)
    ok(*commit(source, chunk_size=100_000))
    with repository().transaction("main", message="theirs") as store:
        EDITS[edit](zarr.open_group(store))
    assert_reads_as_zarr()
    ok("verify", "repo")
    flip_a_byte_of(craft.noise(200_000, ("b", 1))[:100_000])
    assert refused("repo", "m.zt")["tensor"] == "b"


def test_a_digest_outlasts_the_librarys_new_attributes_and_moves():
    ok(*commit(model(a=1)))
    with repository().transaction("main", message="note") as store:
        zarr.open_group(store)["a"].attrs["note"] = "fine"
    session = repository().rearrange_session("main")
    session.move("/a", "/b")
    session.commit("move")
    ok("verify", "repo")
    flip_a_byte_of(craft.noise(200_000, ("a", 1)))
    assert refused("repo", "m.zt")["rule"] == "Digest"


def test_any_name_comes_back_and_zarr_finds_its_array():
    names = ["a", "a/b", "a/b/c", "g/c", "c", "/x", "x//y", "..", "g/zarr.json", ".zattrs", "__v"]
    names += ["50%", "%2F", "back\\slash", "bell\x07", "café/ü", "g-h", " ", "", "%"]
    source = craft.safetensors("m.safetensors", [craft.vector(name) for name in sorted(names)])
    ok(*commit(source))
    arrays = [node for _, node in root().members(max_depth=None) if isinstance(node, zarr.Array)]
    assert {a[...].tobytes() for a in arrays} == {craft.vector(name)[3] for name in names}
    ok("repo", "back.safetensors")
    assert sha256("back.safetensors") == sha256(source)


def test_a_real_gguf_comes_back_after_the_library_rewrote_its_attributes():
    source = models.get("real-q4_k_m.gguf")
    ok(*commit(source))
    with repository().transaction("main", message="touch") as store:
        group = zarr.open_group(store)
        group.attrs.put(dict(sorted(group.attrs.asdict().items())))
    assert root().attrs["general.architecture"] == "llama"
    ok("--no-sync", "repo", "back.gguf")
    assert sha256("back.gguf") == sha256(source)
