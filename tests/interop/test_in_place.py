"""--in-place, on files that the formats' own tools wrote."""

import json
import os
from pathlib import Path

import craft
import gguf
import models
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


@pytest.mark.parametrize("form", ["--max-shard-size=100K", "--encode=zstd-seekable"])
def test_a_zt_keeps_its_shards_or_encoding(form):
    source = Model(layers=1).write("m.gguf")
    Path("a").mkdir()
    Path("b").mkdir()
    ok(form, source, "a/m.zt")
    ok(form, *NOTE, source, "b/m.zt")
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
