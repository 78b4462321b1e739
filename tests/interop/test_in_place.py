"""--in-place, on files that the formats' own tools wrote."""

import json
import os
import pickle
from pathlib import Path

import craft
import gguf
import models
import numpy as np
import pytest
from command import digests, ok, peer, refused, report, sha256, tensors
from safetensors import safe_open
from test_recipes import Model

NOTE = ("--set", "note=new")


def split(name):
    source = Model(layers=2).write("whole.gguf")
    peer(models.LLAMA / "bin/llama-gguf-split", "--split-max-tensors", 7, source, name)
    return sorted(map(str, Path().glob(f"{name}-0*")))


def test_a_file_keeps_its_name_format_and_permissions():
    source = craft.gguf("m.bin", [craft.f32("w", 4)])
    ok(*NOTE, source, "expected.gguf")
    source.chmod(0o640)
    ok("--in-place", "--dry-run", *NOTE, source)
    refused("--in-place", *NOTE, "--unset", "absent", source)
    assert "note" not in gguf.GGUFReader(source).fields
    ok("--in-place", *NOTE, source)
    assert sha256(source) == sha256("expected.gguf") and source.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir()) == ["expected.gguf", "m.bin"]


def test_a_link_is_replaced_and_its_target_is_left_alone():
    before = sha256(craft.gguf("blob", [craft.f32("w", 4)]))
    Path("m.gguf").symlink_to("blob")
    ok("--in-place", *NOTE, "m.gguf")
    assert sha256("blob") == before and gguf.GGUFReader("m.gguf").fields["note"].contents() == "new"


def test_a_split_keeps_its_names_and_cuts_among_other_models():
    parts = split("m-F32")
    Path("whole.gguf").rename("m-F32.gguf")
    before, cuts = digests("."), {n: t["parts"][0]["file"] for n, t in tensors(parts[0]).items()}
    ok("--in-place", *NOTE, parts[1])
    assert [name for name, digest in digests(".").items() if before[name] != digest] == parts[:1]
    ok("--in-place", "--quantize", "q8_0", parts[0])
    assert {n: t["parts"][0]["file"] for n, t in tensors(parts[0]).items()} == cuts
    peer(models.LLAMA / "bin/llama-gguf-split", "--merge", parts[0], "merged.gguf")
    ok(*NOTE, "--quantize", "q8_0", "m-F32.gguf", "expected.gguf")
    assert report("id", "merged.gguf") == report("id", "expected.gguf")


def test_new_cuts_replace_the_old_ones_and_no_other_model():
    parts = split("m")
    Path("whole.gguf").rename("m.gguf")
    assert refused("--in-place", "--max-shard-size=1G", parts[0])["path"].endswith("m.gguf")
    Path("m.gguf").unlink()
    removed = report("--in-place", "--max-shard-size=1G", parts[0])["removed"]
    assert [Path(path).name for path in removed] == parts and os.listdir() == ["m.gguf"]


def test_a_folder_has_only_its_weights_and_edited_files_written():
    craft.sharded("m", [[craft.vector("a")], [craft.vector("b")]])
    Path("m/config.json").write_text('{"model_type": "llama", "max_position_embeddings": 8}')
    others = [Path("m", name) for name in ("tokenizer.json", "optimizer.pt", "data.csv", ".env")]
    for path in others:
        path.write_text("{}")
    before, inodes = digests("m"), [path.stat().st_ino for path in others]
    done = report("--in-place", "--set", "max_position_embeddings=16", "--cast", "f16", "m")
    assert json.loads(Path("m/config.json").read_text())["max_position_embeddings"] == 16
    with safe_open("m/model-00002-of-00002.safetensors", "np") as shard:
        assert shard.get_tensor("b").dtype == "f2" and shard.metadata() == {"format": "pt"}
    assert digests("m").keys() == before.keys() and done["losses"] == []
    assert [path.stat().st_ino for path in others] == inodes
    ok("--in-place", "--exclude", "b", "m/model.safetensors.index.json")
    assert [name for name in os.listdir("m") if "safetensors" in name] == ["model.safetensors"]
    assert all(path.exists() for path in others)


@pytest.mark.parametrize(
    "form",
    [
        "--max-shard-size=100K",
        "--max-shard-size=100K -oshard_digest=sha256",
        "--encode=zstd-seekable",
        "--encode=zstd-seekable --align=65536",
        "--align=4096",
        "--align=128KiB",
    ],
)
def test_a_zt_keeps_its_form(form):
    source = Model(layers=1).write("m.gguf")
    Path("a").mkdir()
    Path("b").mkdir()
    ok(*form.split(), source, "a/m.zt")
    ok(*form.split(), *NOTE, source, "b/m.zt")
    ok("--in-place", *NOTE, "a/m.zt")
    assert digests("a") == digests("b")


def test_a_model_is_not_converted_for_a_runtime_and_keeps_what_it_carries():
    craft.safetensors("m/model.safetensors", [craft.vector("a")])
    Path("m/config.json").write_text('{"model_type": "llama"}')
    ok("--for", "none", "m", "m.gguf")
    ok("--in-place", "--rename", "a=b", "m.gguf")
    assert [file["name"] for file in report("info", "m.gguf")["attachments"]] == ["config.json"]
    assert "converts no model" in refused("--in-place", "--for", "llama.cpp", "m")["message"]
    assert "keeps the format" in refused("--in-place", "--to", "zt", "m.gguf")["message"]
    ok("--to", "icechunk", "m.gguf", "repo")
    assert "repository" in refused("--in-place", *NOTE, "repo")["message"]


def test_shards_without_an_index_keep_their_names():
    craft.sharded("m", [[craft.vector("a")], [craft.vector("b")]]).unlink()
    names = sorted(os.listdir("m"))
    ok("--in-place", "--cast", "f16", Path("m", names[1]))
    assert sorted(os.listdir("m")) == names
    with safe_open(Path("m", names[0]), "np") as shard:
        assert shard.get_tensor("a").dtype == "f2"


def test_a_data_shard_is_not_replaced_by_an_empty_model():
    ok("--max-shard-size=100K", Model(layers=1).write("m.gguf"), "m.zt")
    assert "its root" in refused("--in-place", *NOTE, min(Path().glob("m-*.zt")))["message"]


def test_a_file_does_not_become_a_zip_that_its_reader_would_not_take():
    values = np.ones(3, "f4")
    np.save("a.npy", values)
    Path("a.pkl").write_bytes(pickle.dumps({"a": values}))
    for name in ("a.npy", "a.pkl"):
        assert "only read" in refused("--in-place", "--cast", "f16", name)["message"]
    np.savez("a.npz", a=values)
    ok("--in-place", "--cast", "f16", "a.npz")
    assert np.load("a.npz")["a"].dtype == "f2"


def test_the_slices_of_ranks_are_not_merged():
    for rank in range(2):
        notes = {"DCP_SHARDING_INFO": json.dumps({"a": {"saved_offsets": [4 * rank]}})}
        name = f"m/shard-0000{rank + 1}-model-00001-of-00001.safetensors"
        craft.safetensors(name, [craft.vector("a")], notes)
    assert tensors("m")["a"]["shape"] == [8]
    for named in ("m", name):
        assert "only read" in refused("--in-place", *NOTE, named)["message"]
