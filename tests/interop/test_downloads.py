"""Folders of several models, what downloads leave, and what is recognised but not read."""

import gzip
import json
import lzma
import re
import shutil
import tarfile
import zipfile
from pathlib import Path

import diffusers
import gguf
import numpy as np
import pytest
import torch
from command import digests, ok, refused, report, tensors
from huggingface_hub import try_to_load_from_cache
from safetensors.torch import load_file, save, save_file
from test_readers import holds, of_torch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
WEIGHTS = {"w": torch.arange(600.0).reshape(20, 30), "b": torch.ones(3).half()}
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 99\n"


def place(path, content=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if content is not None:
        Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path)


def gives(path, parts, *options):
    """`parts` maps a prefix to the tensors after it."""
    found = {prefix + k: of_torch(v) for prefix, state in parts.items() for k, v in state.items()}
    holds(path, found, *options)


def says(path, *words):
    message = refused(path, "out.zt")["message"]
    for word in words:
        assert word in message


# Folders of several models


@pytest.fixture(scope="module")
def pipeline():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        yield tiny_pipeline()


def tiny_pipeline():
    torch.manual_seed(0)
    sizes = {"block_out_channels": (4,), "norm_num_groups": 2, "layers_per_block": 1}
    blocks = {"down_block_types": ("DownBlock2D",), "up_block_types": ("UpBlock2D",)}
    unet = diffusers.UNet2DModel(4, attention_head_dim=2, **sizes, **blocks)
    vqvae = diffusers.VQModel(**sizes, num_vq_embeddings=4)
    return diffusers.LDMPipeline(vqvae, unet, diffusers.DDIMScheduler())


def states(pipeline, dtype=torch.float32):
    models = {"unet/": pipeline.unet, "vqvae/": pipeline.vqvae}
    return {
        name: {k: v.to(dtype) for k, v in model.state_dict().items()}
        for name, model in models.items()
    }


def loads_as(folder, expected):
    loaded = states(diffusers.LDMPipeline.from_pretrained(folder))
    torch.testing.assert_close(loaded, expected, rtol=0, atol=0, check_dtype=False)


@pytest.mark.parametrize(
    "middle", [["one.safetensors"], ["one.zt"], ["-o", "strict=false", "one.gguf"]]
)
def test_a_pipeline_goes_to_one_file_and_back(pipeline, middle):
    pipeline.save_pretrained("m", max_shard_size="4KB")
    assert list(Path("m").glob("*/*.index.json"))
    gives("m", states(pipeline))
    ok("m", *middle)
    ok(middle[-1], "back/")
    assert digests("back") == digests("m")
    ok("diff", "m", middle[-1])


def test_diffusers_loads_a_pipeline_that_was_cast_cut_or_pickled(pipeline):
    pipeline.save_pretrained("m")
    ok("--max-shard-size", "3K", "m", "out/")
    loads_as("out", states(pipeline))
    ok("--force", "--cast", "f16", "m", "out/")
    assert digests("out").keys() == digests("m").keys()
    loads_as("out", states(pipeline, torch.float16))
    pipeline.save_pretrained("pickled", safe_serialization=False)
    ok("pickled", "safe/")
    assert digests("safe").keys() == digests("m").keys()
    loads_as("safe", states(pipeline))
    ok("diff", "pickled", "safe")


def test_a_pipelines_variants_and_copies_stay_behind(pipeline):
    pipeline.save_pretrained("m")
    pipeline.save_pretrained("m", safe_serialization=False)
    half = states(pipeline, torch.float16)["unet/"]
    save_file(half, "m/unet/diffusion_pytorch_model.fp16.safetensors", {"format": "pt"})
    gives("m", states(pipeline))
    gives("m", states(pipeline) | {"unet/": half}, "-i", "variant=fp16")
    assert "bf16" in refused("-i", "variant=bf16", "m", "out.zt")["message"]
    assert "subfolders" in refused("--rename", "^unet/=", "m", "out/")["message"]
    ok("--include", "unet/*", "--rename", "^unet/=", "m", "alone/")
    assert load_file("alone/model.safetensors").keys() == half.keys()
    place("m/vqvae/diffusion_pytorch_model.safetensors", POINTER)
    says("m", "vqvae/diffusion_pytorch_model.safetensors", "LFS")


def sentence_transformer(*paths):
    place("m/modules.json", json.dumps([{"idx": i, "path": path} for i, path in enumerate(paths)]))
    place("m/1_Pooling/config.json", "{}")
    place("m/model.safetensors", save(WEIGHTS, {"format": "pt", "note": "top"}))


def test_sentence_transformers_keep_each_modules_metadata_and_order():
    sentence_transformer("", "1_Pooling", "2_Dense", "3_Normalize")
    assert report("info", "m")["format"] == "safetensors"
    header = {"__metadata__": {"note": "dense", "format": "pt"}}
    header["z"] = {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}
    header["a"] = {"dtype": "F32", "shape": [], "data_offsets": [1, 5]}
    text = json.dumps(header).encode()
    place("m/2_Dense/model.safetensors", len(text).to_bytes(8, "little") + text + b"\7\0\0\0\0")
    assert report("info", "m")["attributes"] == {
        "format": "pt",
        "note": "top",
        "2_Dense/note": "dense",
    }
    before = digests("m")
    place("m/onnx/model.onnx", "an export")
    for middle in ("one.zt", "one.safetensors"):
        ok("m", middle)
        ok("--force", middle, "back/")
        assert digests("back") == before


def test_an_origin_record_stays_with_the_model_that_it_is_about():
    sentence_transformer("", "2_Dense")
    torch.save(WEIGHTS | {"step": 7}, place("saved/pytorch_model.bin"))
    place("saved/README.md", "travels in the file")
    for folder in ("m", "m/2_Dense"):
        ok("--force", "saved", place(f"{folder}/model.safetensors"))
    for middle in ("one.zt", "one.safetensors"):
        ok("m", middle)
        ok("--force", middle, "back/")
        assert digests("back") == digests("m")
    ok("--set", "epoch:u8=3", "m", "edited/")
    assert report("info", "edited")["attributes"]["epoch"] == 3
    assert report("info", "edited/2_Dense")["attributes"]["step"] == 7


def test_each_module_has_its_own_format_and_lies_in_the_folder():
    sentence_transformer("", "1_Pooling", "2_Dense")
    torch.save(WEIGHTS, place("m/2_Dense/pytorch_model.bin"))
    gives("m", {"": WEIGHTS, "2_Dense/": WEIGHTS})
    ok("m", "out/")
    assert load_file("out/2_Dense/model.safetensors").keys() == WEIGHTS.keys()
    shutil.copytree("m/2_Dense", "beside")
    sentence_transformer("", "2_Dense", "../beside")
    assert "outside" in refused("--from", "sentence_transformers", "m", "out.zt")["message"]
    says("m", "2_Dense/pytorch_model.bin")


# What downloads leave


def test_the_hubs_cache_gives_the_snapshot_that_the_hub_client_would():
    root = Path("models--acme--tiny")

    def add_snapshot(digit, state):
        for name, blob in (("model.safetensors", save(state)), ("config.json", b"{}")):
            blob_name = digit * 39 + str(len(name) % 10)
            place(root / "blobs" / blob_name, blob)
            place(root / "snapshots" / (digit * 40) / name).symlink_to(f"../../blobs/{blob_name}")

    add_snapshot("a", {"old": torch.ones(1)})
    assert list(tensors(root)) == ["old"]
    add_snapshot("b", WEIGHTS)
    says(root, "a" * 40, "b" * 40)
    place(root / "refs/main", "b" * 40)
    gives(root, {"": load_file(try_to_load_from_cache("acme/tiny", "model.safetensors", "."))})
    assert [each["name"] for each in report("info", root)["attachments"]] == ["config.json"]
    assert not report("info", "-i", "attachments=", "-i", "index=ignore", root)["attachments"]


@pytest.mark.parametrize("index", ["model.safetensors", "pytorch_model.bin"])
def test_an_index_without_its_shards_yields_only_to_a_whole_model(index):
    place(f"m/{index}.index.json", json.dumps({"weight_map": {"w": f"1-{index}"}}))
    torch.save({"rate": torch.ones(1)}, "m/optimizer.pt")
    says("m", f"1-{index}")
    Path("m/optimizer.pt").unlink()
    save_file(WEIGHTS, "whole.safetensors")
    for name in (
        "model.safetensors",
        "consolidated.safetensors",
        "pytorch_model.bin",
        "m.gguf",
        "m.zt",
    ):
        if name.endswith(".bin"):
            torch.save(WEIGHTS, f"m/{name}")
        else:
            ok("whole.safetensors", name)
            Path(name).rename(f"m/{name}")
        assert f"{index}.index.json" in ok("--force", "m", "out.zt").stderr, name
        assert tensors("out.zt").keys() == WEIGHTS.keys()
        Path(f"m/{name}").unlink()


def test_a_download_that_is_not_finished():
    save_file(WEIGHTS, "whole.safetensors")
    ok("--max-shard-size", "100", "whole.safetensors", "m/")
    place("m/config.json", "{}")
    place("m/other.bin.aria2", "")
    gives("m", {"": WEIGHTS})
    shard = sorted(Path("m").glob("*.safetensors"))[-1]
    for path in (Path("m/config.json"), shard):
        control = place(f"{path}.aria2", "")
        says("m", control.name)
        path.write_bytes(bytes(path.stat().st_size + 16))
        says("m", control.name)
        control.unlink()
        says("m", path.name, "zeros")


def test_files_that_were_joined():
    writer = gguf.GGUFWriter(
        place("m/m.gguf"), "llama", split_max_tensors=1, small_first_shard=True
    )
    writer.add_tensor("a", np.ones(3, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    parts = [path.read_bytes() for path in sorted(Path("m").iterdir())]
    ok("m", "whole.gguf")
    whole, safe = Path("whole.gguf").read_bytes(), save(WEIGHTS)
    for pieces in (parts, [whole, whole], [whole, safe], [safe, safe], [safe, whole]):
        says(place("joined", b"".join(pieces)), "joined", "originals")


@pytest.mark.parametrize(("content", "word"), [(POINTER, "LFS"), ("<!DOCTYPE html><html>", "HTML")])
def test_a_side_file_that_is_not_the_file_itself(content, word):
    place("m/model.safetensors", save(WEIGHTS))
    place("m/pytorch_model.bin", content)
    place("m/README.md", "<html>")
    gives("m", {"": WEIGHTS})
    place("m/tokenizer.model", content)
    says("m", "tokenizer.model", word)
    assert word in refused("m", "out/")["message"]
    gives("m", {"": WEIGHTS}, "--allow-loss", "files")
    place("m/config.json", '{"model_type": "llama"}')
    assert word in refused("m", "out.gguf")["message"]


def test_the_manuals_table_has_each_format_and_says_which_are_written():
    plugins = report("plugins")["plugins"]
    read, written = (
        {"zt"} | {each["name"] for plugin in plugins for each in plugin.get(kind, [])}
        for kind in ("providers", "sinks")
    )
    manual = (Path(__file__).parents[2] / "docs/formats/README.md").read_text()
    rows = re.findall(r"^\|[^|]+\| `(\w+)` \|.*\| ([^|]+) \|$", manual, re.MULTILINE)
    assert {name for name, _ in rows} == read
    assert {name for name, writes in rows if writes == "Yes"} == written


# Recognised but not read

STORES = {
    "TensorFlow": {
        "ckpt-1.index": bytes(40) + bytes.fromhex("57fb808b247547db"),
        "ckpt-1.data-00000-of-00001": bytes(64),
        "checkpoint": 'model_checkpoint_path: "ckpt-1"',
    },
    "Orbax": {
        "_METADATA": "{}",
        "manifest.ocdbt": bytes.fromhex("0cdb3a2a") + bytes(20),
        "ocdbt.process_0/d/0a1b": "values",
        "d/" + "0a1b" * 8: "a node",
    },
    "GGML": {"a.bin": b"tjgg\3\0\0\0" * 9, "b.bin": b"fmgg" * 9, "c": b"lmgg" * 9},
}


@pytest.mark.parametrize("name", STORES)
def test_another_frameworks_store_is_named_by_its_folder_and_by_each_file(name):
    for path in [*(place(f"m/{k}", v) for k, v in STORES[name].items()), "m"]:
        says(path, name)


def test_what_pytorch_exported_or_a_user_unpacked():
    torch.export.save(torch.export.export(torch.nn.Linear(2, 2), (torch.ones(2),)), "m.pt2")
    says("m.pt2", "torch.export")
    torch.save(WEIGHTS, "saved.pt")
    with zipfile.ZipFile("saved.pt") as archive:
        archive.extractall()
        for path in (*archive.namelist(), "saved"):
            says(path, "unpacked")


def test_an_ollama_manifest_names_its_blob():
    layers = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{kind}"}
        for kind in ("template", "model")
    ]
    says(
        place("models/manifests/library/tiny/latest", json.dumps({"layers": layers})),
        "models/blobs/sha256-model",
    )


def test_an_archive_around_a_model():
    place("config.json", "{}")
    torch.save(WEIGHTS, "inner.pth")
    with zipfile.ZipFile("m.pt", "w") as archive, tarfile.open("m.tar", "w") as tar:
        for name in ("config.json", "inner.pth"):
            archive.write(name)
            tar.add(name)
    shutil.copy("m.pt", place("folder/m.zip"))
    for path in ("m.pt", "m.tar", "folder"):
        says(path, "unpack", "inner.pth")
    says(shutil.make_archive("whole", "zip", base_dir="folder"), "unpack", "folder/m.zip")
    says(place("m.pt.xz", lzma.compress(Path("inner.pth").read_bytes())), "unpack", "xz")
    says(place("m.nemo", gzip.compress(Path("m.tar").read_bytes())), "unpack", "gzip")
    says(place("cut.pt", Path("inner.pth").read_bytes()[:-99]), "cut short")
