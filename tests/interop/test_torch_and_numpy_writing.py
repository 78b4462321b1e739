"""torch.load and numpy.load read what we write."""

import json
import random
import struct
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
import transformers
from command import digests, ok, refused, report, sha256
from safetensors.torch import save_file
from test_readers import CUBE, LARGE, NUMPY_TYPES, of_numpy, of_torch

METADATA = {"note": "naïve"}


def load(path):
    return torch.load(path, weights_only=True, mmap=True)


def describe(state):
    return {name: (tensor.dtype, of_torch(tensor)) for name, tensor in state.items()}


def common_tensors():
    state = {code: torch.from_numpy(CUBE.astype(code)) for code in NUMPY_TYPES[:-1]}
    state |= {"é/large.npy": torch.from_numpy(LARGE), "scalar": torch.tensor(7)}
    return state | {"none": torch.zeros(2, 0), "half": torch.from_numpy(CUBE).bfloat16()}


def test_torch_loads_every_type_and_nothing_else():
    state = common_tensors() | {"fp8": torch.from_numpy(CUBE).to(torch.float8_e4m3fn)}
    state["fp4"] = torch.from_numpy(CUBE.astype("u1")).view(torch.float4_e2m1fn_x2)
    save_file(state, "m.safetensors", METADATA)
    ok("m.safetensors", "m.pt")
    assert zipfile.ZipFile("m.pt").testzip() is None
    loaded = load("m.pt")
    assert all(tensor.data_ptr() % 64 == 0 for tensor in loaded.values())
    for each in (state, loaded):
        each["fp4"] = each["fp4"].view(torch.uint8)
    assert describe(loaded) == describe(state)
    ok("m.pt", "back.safetensors")
    assert sha256("back.safetensors") == sha256("m.safetensors")


def test_numpy_loads_every_type_and_nothing_else():
    state = common_tensors()
    save_file(state, "m.safetensors", METADATA)
    ok("m.safetensors", "m.npz")
    with np.load("m.npz") as loaded:
        arrays = dict(loaded)
    arrays["half"] = arrays["half"].view(ml_dtypes.bfloat16)
    assert {name: of_numpy(a) for name, a in arrays.items()} == {
        name: of_torch(tensor) for name, tensor in state.items()
    }
    assert all(arrays[code].dtype == code for code in NUMPY_TYPES[:-1])
    ok("m.npz", "back.safetensors")
    assert sha256("back.safetensors") == sha256("m.safetensors")
    save_file({"w": torch.ones(2).to(torch.float8_e5m2)}, "fp8.safetensors")
    assert "--cast" in refused("fp8.safetensors", "fp8.npz")["message"]
    save_file({"w": torch.ones(2), "w.npy": torch.zeros(2)}, "alike.safetensors")
    assert "--rename" in refused("alike.safetensors", "alike.npz")["message"]


def test_a_training_checkpoint_goes_back_with_its_nesting():
    net = torch.nn.Sequential(torch.nn.Linear(3, 2))
    optimizer = torch.optim.AdamW(net.parameters())
    net(torch.ones(3)).sum().backward()
    optimizer.step()
    plain = {"epoch": 3, "seed": -(2**40), "key": b"\xff\0", "best": None, "name": "é"}
    plain["schedule"] = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 5]).state_dict()
    plain |= {"random": random.getstate(), "labels": [{}, {-1: (), 7: [(1,)]}, {"7": 1}]}
    saved = {"net": dict(net.state_dict()), "history": [torch.ones(1), 0.5, (torch.zeros(1),)]}
    torch.save(saved | plain | {"optimizer": optimizer.state_dict()}, "m.pt")
    ok("m.pt", "m.gguf")
    ok("m.gguf", "back.pt")
    back = load("back.pt")
    assert {name: back.pop(name) for name in plain} == plain
    torch.testing.assert_close(back["optimizer"]["state"], optimizer.state_dict()["state"])
    optimizer.load_state_dict(back.pop("optimizer"))
    torch.testing.assert_close(back, saved, rtol=0, atol=0)
    assert type(back["history"]) is list and type(back["history"][2]) is tuple
    ok("diff", "m.pt", "back.pt")
    ok("--include", "net.*", "--rename", r"^net\.=", "--unset", "epoch", "m.pt", "flat.pt")
    assert {"0.weight", "0.bias"} <= set(load("flat.pt")) and "epoch" not in load("flat.pt")


def test_a_folder_goes_back_to_its_shards_and_safetensors_still_wins():
    sizes = {"vocab_size": 32, "hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, num_hidden_layers=1))
    model.save_pretrained("hub")
    ok("--to", "pytorch", "--max-shard-size", "2K", "hub", "bins/")
    loaded = transformers.LlamaForCausalLM.from_pretrained("bins")
    assert describe(loaded.state_dict()) == describe(model.state_dict())

    index = json.loads(Path("bins/pytorch_model.bin.index.json").read_text())["weight_map"]
    for file in set(index.values()):
        torch.save(torch.load(f"bins/{file}"), f"bins/{file}")
    ok("bins", "kept.zt")
    ok("kept.zt", "back/")
    assert json.loads(Path("back/pytorch_model.bin.index.json").read_text())["weight_map"] == index
    ok("diff", "bins", "back")

    ok("hub/model.safetensors", "hub/pytorch_model.bin")
    assert report("info", "hub")["format"] == "safetensors"


@pytest.mark.parametrize(
    ("config", "text", "stem"),
    [
        ("adapter_config.json", "{}", "adapter_model"),
        ("config.json", '{"_diffusers_version": "0.30"}', "diffusion_pytorch_model"),
    ],
)
def test_a_folder_in_another_format_has_the_name_that_its_library_loads(config, text, stem):
    Path("m").mkdir()
    Path("m", config).write_text(text)
    torch.save({"w": torch.ones(2)}, f"m/{stem}.bin")
    ok("--to", "safetensors", "m", "safe/")
    assert set(digests("safe")) == {config, f"{stem}.safetensors"}
    save_file({"w": torch.ones(2)}, f"safe/{stem}.safetensors")
    ok("--to", "pytorch", "safe", "bins/")
    assert set(digests("bins")) == {config, f"{stem}.bin"}


@pytest.mark.parametrize("name", ["m.pt", "m.npz"])
def test_a_tensor_and_an_offset_past_4_gib(name):
    size = (1 << 32) + 5
    header = {"huge": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}
    header["next"] = {"dtype": "U8", "shape": [4], "data_offsets": [size, size + 4]}
    text = json.dumps(header).encode()
    with Path("m.safetensors").open("wb") as file:  # mostly a hole
        file.write(struct.pack("<Q", len(text)) + text)
        file.seek(size - 3, 1)
        file.write(b"endnext")
    try:
        ok("--no-sync", "m.safetensors", name)
        if name == "m.pt":
            loaded = load(name)
            assert loaded["huge"].shape == (size,) and bytes(loaded["huge"][-3:]) == b"end"
            assert bytes(loaded["next"]) == b"next"
        else:
            with np.load(name) as loaded, loaded.zip.open("huge.npy") as huge:
                np.lib.format.read_magic(huge)
                assert np.lib.format.read_array_header_1_0(huge)[0] == (size,)
                assert loaded["next"].tobytes() == b"next"
        ok("verify", name)
    finally:
        Path(name).unlink(missing_ok=True)
