"""Safetensors against the safetensors package, Transformers and the reference's .zt."""

import json
import os
from pathlib import Path

import craft
import gguf
import models
import numpy as np
import pytest
import safetensors
from command import BINARY, digests, ok, peer, sha256
from safetensors.numpy import save_file

# In the order in which the package writes them.
BITS = {
    "U64": 64, "I64": 64, "F64": 64, "C64": 64, "F32": 32, "U32": 32, "I32": 32, "BF16": 16,
    "F16": 16, "U16": 16, "I16": 16, "F8_E5M2FNUZ": 8, "F8_E4M3FNUZ": 8, "F8_E8M0": 8,
    "F8_E4M3": 8, "F8_E5M2": 8, "I8": 8, "U8": 8, "F6_E3M2": 6, "F6_E2M3": 6, "F4": 4, "BOOL": 8,
}  # fmt: skip


def convert(*args):
    return ok("--no-sync", *args)


def load(path):
    return dict(safetensors.deserialize(Path(path).read_bytes()))


def save_with_package(path, metadata):
    kinds = ["u1", "f8", "?", "i2", "f2", "u8", "i1", "f4", "u4", "i8", "u2", "i4"]
    arrays = {f"é\x1f {kind}": np.arange(6).reshape(2, 3).astype(kind) for kind in kinds}
    arrays |= {"scalar": np.array(1.5, "f4"), "empty": np.zeros((0, 2), "f4")}
    save_file(arrays, path, metadata)


@pytest.mark.parametrize("metadata", [None, {}, {key: key * 3 for key in "zya日"}], ids=str)
def test_the_packages_file_comes_back(metadata):
    save_with_package("m.safetensors", metadata)
    convert("m.safetensors", "m.zt")
    convert("m.zt", "back.safetensors")
    assert sha256("back.safetensors") == sha256("m.safetensors")


def test_unaided_we_write_what_the_package_does():
    save_with_package("m.safetensors", {"format": "pt"})
    convert("--no-origin", "m.safetensors", "m.zt")
    convert("--no-origin", "m.zt", "back.safetensors")
    assert sha256("back.safetensors") == sha256("m.safetensors")


def test_every_dtype_is_written_as_the_package_reads_it():
    content = [
        (dtype.lower(), dtype, [2, 4], bytes(8) if dtype == "BOOL" else craft.noise(bits, dtype))
        for dtype, bits in BITS.items()
    ]
    craft.safetensors("m.safetensors", content, {"format": "pt"})
    convert("--no-origin", "m.safetensors", "m.zt")
    convert("--no-origin", "m.zt", "back.safetensors")
    assert sha256("back.safetensors") == sha256("m.safetensors")
    assert {name: (t["dtype"], t["data"]) for name, t in load("back.safetensors").items()} == {
        name: (dtype, data) for name, dtype, _, data in content
    }


@pytest.mark.parametrize("metadata", [None, {"b": "1", "aa": "2"}], ids=str)
def test_without_the_origin_our_zt_is_the_references(metadata):
    content = [(d, d, [8], bytes([0, 1] * 4)) for d in ("BOOL", "F8_E4M3", "F8_E5M2", "F8_E8M0")]
    craft.safetensors("typed.safetensors", content, metadata or {})
    save_file({"w": np.ones((2, 3), "f2"), "b": np.arange(3)}, "plain.safetensors", metadata)
    for name in ("typed", "plain"):
        peer(models.REFERENCE, "convert", f"{name}.safetensors", f"{name}-theirs.zt")
        convert("--no-origin", f"{name}.safetensors", f"{name}-ours.zt")
        assert sha256(f"{name}-ours.zt") == sha256(f"{name}-theirs.zt")


def test_a_hub_folder_comes_back():
    convert(models.hub_folder(), "m.zt")
    convert("--to", "safetensors", "m.zt", "back/")
    assert digests("back") == digests(models.hub_folder())


@pytest.mark.parametrize("name", ["lost+found", "locked"])
def test_a_folder_that_cannot_be_listed_stays_behind(name):
    Path("m").mkdir()
    save_with_package("m/model.safetensors", None)
    Path("m", name).mkdir(0)
    # Root may list any folder, unless it gives that up.
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]
    printed = peer(*(as_a_user if os.geteuid() == 0 else []), BINARY, "--json", "m", "m.zt")
    Path("m", name).rmdir()
    (loss,) = json.loads(printed)["losses"]
    assert loss["kind"] == "files" and f"{name}/" in loss["what"]


def test_a_gguf_of_transformers_weights_keeps_their_names_and_comes_back():
    craft.sharded("m", [[craft.vector("model.norm.weight")], [craft.vector("lm_head.weight")]])
    Path("m/config.json").write_text('{"model_type": "llama"}')
    assert "llama.cpp will not run" in convert("--for", "none", "m", "m.gguf").stderr
    names = {tensor.name for tensor in gguf.GGUFReader("m.gguf").tensors}
    assert names == {"model.norm.weight", "lm_head.weight"}
    convert("--to", "safetensors", "m.gguf", "back/")
    assert digests("back") == digests("m")


def test_transformers_loads_what_we_write():
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"vocab_size": 96, "hidden_size": 32, "intermediate_size": 48}
    model = LlamaForCausalLM(LlamaConfig(**sizes, num_hidden_layers=2, num_attention_heads=4))
    model.save_pretrained("saved", max_shard_size="40KB")
    assert len(list(Path("saved").glob("*.safetensors"))) > 1

    convert("saved", "m.zt")
    convert("--to", "safetensors", "m.zt", "back/")
    assert digests("back") == digests("saved")

    convert("--to", "safetensors", "--max-shard-size", "20K", "m.zt", "recut/")
    convert("--to", "safetensors", "--max-shard-size", "1G", "m.zt", "merged/")
    index = json.loads(Path("recut/model.safetensors.index.json").read_text())
    whole = load("merged/model.safetensors")
    placed = index["weight_map"].items()
    assert {name: load(f"recut/{file}")[name] for name, file in placed} == whole
    assert index["metadata"]["total_size"] == sum(len(t["data"]) for t in whole.values())

    prompt = torch.arange(8)[None]
    for folder in ("back", "recut", "merged"):
        loaded = LlamaForCausalLM.from_pretrained(folder)
        assert torch.equal(loaded(prompt).logits, model.eval()(prompt).logits)
