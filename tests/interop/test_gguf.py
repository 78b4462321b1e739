"""GGUF against llama.cpp, the gguf package and the reference's .zt."""

import sys
from functools import cache
from pathlib import Path

import craft
import gguf
import models
import numpy as np
import pytest
from command import cat, digests, ok, peer, sha256, tensors

QUANTIZED = "real-q4_k_m.gguf"
SPLITTER = models.LLAMA / "bin/llama-gguf-split"


def complete(model, *options):
    """Greedy decoding, so the tokens follow from the model alone."""
    fixed = ["-p", "The capital of France is", "-n", 8, "--temp", 0, "-c", 256, "--no-warmup"]
    return peer(models.LLAMA / "bin/llama-completion", "-m", model, *fixed, "-t", 1, *options)


@cache
def original_tokens():
    text = complete(models.get(QUANTIZED), "-no-cnv")
    assert "Paris" in text
    return text


def convert(*args):
    return ok("--no-sync", *args)


def write_with_package(path, **options):
    """Three tensors and keys of several types, through the package's own writer."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_block_count(2)
    writer.add_rope_freq_base(1e4)
    writer.add_token_list(["a", "▁b", b"\xff"])
    writer.add_token_scores([0.0, -1.5, 0.1])
    values = np.random.default_rng(0).normal(size=(4, 64)).astype(np.float32)
    q8_0 = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("z", values)
    writer.add_tensor("q", gguf.quantize(values, q8_0), raw_dtype=q8_0)
    writer.add_tensor("a", values[0, :5].astype(np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize(("name", "via"), [(QUANTIZED, "zt"), ("real-bf16.gguf", "safetensors")])
def test_a_real_model_comes_back(name, via):
    convert(models.get(name), f"middle.{via}")
    convert(f"middle.{via}", "back.gguf")
    assert sha256("back.gguf") == sha256(models.get(name))


@pytest.mark.parametrize("shards", [[], ["--max-shard-size", 40]], ids=["whole", "sharded"])
def test_every_value_type_comes_back_from_safetensors(shards):
    keys = [*craft.EVERY_VALUE_TYPE, ("a.bytes", "[str", [b"\xff", "a"])]
    craft.gguf("m.gguf", [craft.f32("z", 3, 5), craft.f32("a", 7)], keys)
    convert("--to", "safetensors", *shards, "m.gguf", "middle/")
    convert("middle", "back.gguf")
    assert sha256("back.gguf") == sha256("m.gguf")


def test_the_references_zt_is_ours_and_llama_cpp_runs_it():
    peer(models.REFERENCE, "convert", models.get(QUANTIZED), "theirs.zt")
    convert("--no-origin", models.get(QUANTIZED), "ours.zt")
    assert sha256("ours.zt") == sha256("theirs.zt")
    assert convert("theirs.zt", "back.gguf").stderr == ""
    assert complete("back.gguf", "-no-cnv") == original_tokens()


def test_our_split_is_llama_cpps_and_runs():
    Path("theirs").mkdir()
    Path("ours").mkdir()
    peer(SPLITTER, "--split-max-size", "40M", models.get(QUANTIZED), "theirs/m")
    convert("--max-shard-size", "40M", models.get(QUANTIZED), "ours/m.gguf")
    assert digests("ours") == digests("theirs")
    assert complete("ours/m-00001-of-00003.gguf", "-no-cnv") == original_tokens()


def test_llama_cpps_split_merges_and_comes_back():
    Path("in").mkdir()
    cuts = ["--split-max-tensors", 100, "--no-tensor-first-split"]
    peer(SPLITTER, *cuts, models.get(QUANTIZED), "in/m")
    last = max(Path("in").iterdir())
    convert(last, "whole.gguf")
    assert sha256("whole.gguf") == sha256(models.get(QUANTIZED))
    convert(last, "m.zt")
    convert("--to", "gguf", "m.zt", "back/")
    assert digests("back") == digests("in")


def test_the_packages_split_and_llama_cpps_merge_of_it_come_back():
    Path("in").mkdir()
    write_with_package("in/m.gguf", split_max_tensors=2)
    convert("in", "m.zt")
    convert("--to", "gguf", "m.zt", "back/")
    assert digests("back") == digests("in")

    peer(SPLITTER, "--merge", "in/m-00001-of-00002.gguf", "merged.gguf")
    convert("merged.gguf", "merged.zt")
    convert("merged.zt", "again.gguf")
    assert sha256("again.gguf") == sha256("merged.gguf")


def test_llama_cpp_uses_an_edited_template():
    template = "{% for message in messages %}{{ message['content'] }}{% endfor %}"
    Path("plain.jinja").write_text(template)
    edit = ["--set-file", "tokenizer.chat_template=plain.jinja"]
    convert(*edit, models.get(QUANTIZED), "edited.gguf")
    # A template that adds nothing makes a chat turn go on as the bare prompt does.
    assert complete("edited.gguf", "--jinja", "-cnv", "-st").split() == original_tokens().split()


def test_the_package_reads_an_edited_file():
    write_with_package("m.gguf")
    edits = ["--set", "llama.block_count=3", "--set", "llama.expert_weights_scale=2"]
    convert(*edits, "--align", 64, "--exclude", "z", "m.gguf", "out.gguf")
    ours, theirs = gguf.GGUFReader("out.gguf"), gguf.GGUFReader("m.gguf")
    found = {key: (field.types[0].name, field) for key, field in ours.fields.items()}
    for key, kind, value in [
        ("llama.block_count", "UINT32", 3),
        ("llama.expert_weights_scale", "FLOAT32", 2.0),
        ("general.alignment", "UINT32", 64),
    ]:
        assert (found[key][0], found[key][1].contents()) == (kind, value)
    assert [(t.name, t.tensor_type, t.data.tobytes()) for t in ours.tensors] == [
        (t.name, t.tensor_type, t.data.tobytes()) for t in theirs.tensors[1:]
    ]


def test_the_packages_big_endian_copy_turns_back_into_the_original():
    swappable = (0, 1, 30, 2, 8, 12, 14, 39, 40)
    content = [craft.blocks(f"t{type_id}", type_id, 2, 256) for type_id in swappable]
    keys = [key for key in craft.EVERY_VALUE_TYPE if key[0] != "a.none"]
    craft.gguf("little.gguf", content, keys)
    craft.gguf("big.gguf", content, keys)
    script = "import builtins, runpy; builtins.input = lambda _: 'YES';"
    script += "runpy.run_module('gguf.scripts.gguf_convert_endian', run_name='__main__')"
    peer(sys.executable, "-c", script, "big.gguf", "big")
    assert sha256("big.gguf") != sha256("little.gguf")
    convert("big.gguf", "back.gguf")
    assert sha256("back.gguf") == sha256("little.gguf")


def test_every_ggml_type_has_its_size_and_its_id():
    types = craft.GGML_TYPES
    content = [craft.blocks(name, type_id, 3, 512) for type_id, (name, _, _) in types.items()]
    convert("--no-origin", craft.gguf("m.gguf", content), "m.zt")
    listed = tensors("m.zt")
    for name, _, type_id, data in content:
        assert listed[name]["layout"] == ("dense" if types[type_id][1] == 1 else f"gguf.{name}/1")
        assert listed[name]["parts"][0]["bytes"] == len(data)
    assert cat("m.zt", "q2_0") == content[-1][3]
    convert("m.zt", "back.gguf")
    assert sha256("back.gguf") == sha256(craft.gguf("sorted.gguf", sorted(content)))
