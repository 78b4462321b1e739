"""Every kind of pickle gives what Python would have loaded from it, and nothing is run."""

import argparse
import io
import pickle
import struct
import tarfile
import types
from collections import OrderedDict
from pathlib import Path

import dill
import ml_dtypes
import numpy as np
import pytest
import torch
from command import ok, refused, report, tensors
from test_readers import CUBE, LARGE, holds, of_numpy, of_torch
from torch import nn

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning"
)
OBJECTS = ("--allow-loss", "objects")
# Longer than a string that the reader holds, and than a block of one that it decodes.
WIDE = LARGE[:9]


def gives(expected, path, *options):
    """Checks every tensor after a conversion, and gives the attributes."""
    described = {
        name: of_torch(values) if isinstance(values, torch.Tensor) else of_numpy(values)
        for name, values in expected.items()
    }
    holds(path, described, *options)
    return report("info", "out.safetensors")["attributes"]


def under(prefix, state):
    return {prefix + name: values for name, values in state.items()}


def refusal(*args):
    return refused(*args, "out.zt")["message"]


def save_plain(saved, path, module=pickle, **options):
    Path(path).write_bytes(module.dumps(saved, **options))


SAVERS = {
    "zip": torch.save,
    "older": lambda *args: torch.save(*args, _use_new_zipfile_serialization=False),
    "older-1": lambda *a: torch.save(*a, _use_new_zipfile_serialization=False, pickle_protocol=1),
    "zip-dill": lambda *args: torch.save(*args, pickle_module=dill),
    "dill": lambda *args: save_plain(*args, module=dill),
} | {f"plain-{n}": lambda *args, n=n: save_plain(*args, protocol=n) for n in range(6)}


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(1, 2, 3, bias=False), nn.BatchNorm2d(2), nn.SiLU())
        self.again = self.body[0]
        self.extras = nn.ParameterDict({"gain": torch.ones(2)})
        self.register_buffer("anchors", torch.from_numpy(WIDE))
        self.register_buffer("grid", torch.zeros(4), persistent=False)
        self.stride = torch.tensor([8.0, 16.0])
        self.body(torch.randn(2, 1, 4, 4))  # moves the running statistics
        self.eval()

    def forward(self, image):
        return self.body(image) * self.stride[0]


class Settings(dict):
    """Keeps each entry as an attribute too, as EasyDict does."""

    def __init__(self, **entries):
        super().__init__(entries)
        self.__dict__.update(entries)


class Call:
    """Pickles as a call of the function, and then the setting of a state."""

    def __init__(self, function, *arguments, state=None):
        self.spelling = function, arguments, state

    def __reduce__(self):
        return self.spelling


class Int8Tensor(torch.Tensor):
    """A wrapper around codes, as torchao's classes are."""

    def __new__(cls, codes):
        self = torch.Tensor._make_wrapper_subclass(cls, codes.shape)
        self.qdata = codes
        return self

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise NotImplementedError


@pytest.mark.parametrize("form", SAVERS)
def test_every_form_gives_modules_arrays_and_settings(form):
    module = Detector()
    arrays = {"wide": WIDE, "fortran": np.asfortranarray(WIDE), "big": CUBE.astype(">i2")}
    arrays |= {"turned": CUBE.transpose(1, 0, 2), "none": np.zeros((0, 2)), "one": np.array(True)}
    arrays |= {"half": CUBE.astype(ml_dtypes.bfloat16)}
    weights = {"view": torch.from_numpy(WIDE)[2:, ::3], "fp8": torch.ones(3).to(torch.float8_e5m2)}
    scalars = [np.float64(0.1), np.float32(0.1), np.float16(-2), np.int8(-3), np.uint64(2**64 - 1)]
    plain = {"text": "naïve \\ 😀\n" * 600, "large": -(2**62), "rate": 1e-5, "on": True}
    saved = {"ema": module, "arrays": arrays, "weights": Settings(**weights), **plain}
    saved |= {"args": argparse.Namespace(lr=0.5), "run": types.SimpleNamespace(id=7)}
    SAVERS[form](saved | {"scalars": [*scalars, np.True_], "dtype": torch.qint8}, "m.data")
    assert "'ema' (test_pickles.Detector)" in refusal("m.data")
    expected = under("ema.", module.state_dict()) | under("arrays.", arrays)
    assert gives(expected | under("weights.", weights), "m.data", *OBJECTS) == plain | {
        "args": {"lr": 0.5},
        "run": {"id": 7},
        "scalars": [each.item() for each in scalars] + [True],
        "dtype": "torch.qint8",
    }


@pytest.mark.parametrize("protocol", [0, 1, 2, 4])
def test_a_pickle_may_start_with_any_item_of_a_tuple(protocol):
    for first in ("net", 7, 0.5, [1], {"a": 1}, np.str_("naïve 😀")):
        save_plain((first, CUBE), "m", protocol=protocol)
        assert gives({"1": CUBE}, "m") == {"0": first}


class Keyed(dict):
    def __getnewargs_ex__(self):
        return (), {"strict": True}


def test_rarer_objects_that_hold_weights():
    graph = torch.fx.symbolic_trace(nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)))
    arrays = {"keyed.w": CUBE, "phase": np.complex64(1 + 2j)}
    saved = {"graph": graph, "keyed": Keyed(w=CUBE), "phase": arrays["phase"]}
    torch.save(saved, "m.pt", pickle_protocol=4)
    gives(under("graph.", graph.state_dict()) | arrays, "m.pt", *OBJECTS)


def test_saves_that_follow_each_other_in_one_file_are_not_taken_for_the_first():
    for form, word in (("zip", "joined"), ("older", "bytes after")):
        with Path("m.pt").open("wb") as file:
            for value in (1.0, 2.0):
                content = io.BytesIO()
                SAVERS[form]({"w": torch.tensor(value)}, content)
                file.write(content.getvalue())
        assert word in refusal("m.pt")


def test_an_array_in_a_pickle_is_no_metadata():
    tight = ("--limit", "metadata_bytes=64KiB", "--limit", "string_bytes=8KiB")
    for form in ("zip", "plain-2", "plain-4"):
        SAVERS[form]({"array": LARGE, "tensor": torch.from_numpy(LARGE)}, "m.pt")
        gives({"array": LARGE, "tensor": LARGE}, "m.pt", *tight)


def test_torchscript_gives_its_state_dict_and_a_frozen_one_is_refused():
    module = Detector()
    del module.extras
    for script in (torch.jit.script(module), torch.jit.trace(module, torch.ones(1, 1, 4, 4))):
        script.save("m.pt")
        gives(torch.jit.load("m.pt").state_dict(), "m.pt", *OBJECTS)
    torch.jit.freeze(script).save("m.pt")
    assert "no tensor" in refusal(*OBJECTS, "m.pt")


def test_quantized_tensors_dequantize_as_in_pytorch():
    values = torch.from_numpy(CUBE).float() / 9 - 4
    state = {"whole": torch.quantize_per_tensor(values, 0.125, 131, torch.quint8)[1:].mT}
    for axis, count in enumerate(values.shape):
        scales, zeros = torch.linspace(0.03, 0.2, count), torch.arange(count) - 3
        state[str(axis)] = torch.quantize_per_channel(values, scales, zeros, axis, torch.qint8)
    state["vector"] = torch.quantize_per_channel(values[0, 0], scales, zeros, 0, torch.qint8)
    torch.save(state, "m.pt")
    expected = {name: tensor.dequantize() for name, tensor in state.items()}
    gives(expected, "m.pt", "--dequantize", "f32")
    ok("m.pt", "kept.zt")
    gives(expected, "kept.zt", "--dequantize", "f32")


def test_tensors_from_a_device_and_from_before_pytorch_0_4():
    half, wide = torch.from_numpy(WIDE).bfloat16(), torch.from_numpy(WIDE)
    rebuild = torch._utils._rebuild_device_tensor_from_numpy
    saved = {
        "mps": Call(rebuild, half.float().numpy(), half.dtype, "cpu", False),
        "xla": Call(rebuild, WIDE, wide.dtype, "cpu", False),
        "old": Call(torch.FloatTensor, state=(wide.storage(), 3, (2, 2), (1, 7))),
        "variable": Call(nn.Parameter, state=(wide[1], None, OrderedDict(), True, False)),
    }
    torch.save(saved, "m.pt")
    gives(torch.load("m.pt", weights_only=False), "m.pt")


def test_a_tensor_that_cannot_be_rebuilt_needs_its_own_consent():
    quantized = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(4, 2)), {nn.Linear})
    lost = {"sub": Int8Tensor(torch.ones(2)), "few": torch.eye(2).to_sparse()}
    lost |= {"meta": torch.empty(2, device="meta"), "packed": quantized}
    callbacks = [Call(print, number) for number in range(30)]
    torch.save({"callbacks": callbacks, "bias": torch.ones(2), **lost}, "m.pt")
    message = refusal(*OBJECTS, "m.pt")
    for part in ("'sub' (test_pickles.Int8Tensor)", "'few' (a sparse", "'meta'", "'packed.0."):
        assert part in message
    assert "--allow-loss tensors" in message
    assert "--allow-loss objects" in refusal("--allow-loss", "tensors", "m.pt")
    gives({"bias": torch.ones(2)}, "m.pt", *OBJECTS, "--allow-loss", "tensors")
    torch.save({"epoch": 1, "held": Call(print, torch.ones(2))}, "m.pt")
    assert "no tensor" in refusal(*OBJECTS, "m.pt")


class Python2Pickler(pickle._Pickler):
    """Writes both names and bytes as Python 2's str, and NumPy's package under its old name."""

    def save_str(self, value):
        raw = value.encode() if isinstance(value, str) else value
        if self.proto == 0:
            self.write(b"S" + repr(raw)[1:].encode() + b"\n")
        else:
            self.write(b"T" + struct.pack("<i", len(raw)) + raw)

    dispatch = pickle._Pickler.dispatch | {str: save_str, bytes: save_str}


@pytest.mark.parametrize("protocol", [0, 2])
def test_a_pickle_from_python_2(protocol):
    arrays = {"wide": WIDE, "cube": CUBE.astype("u1")}
    content = io.BytesIO()
    Python2Pickler(content, protocol).dump({"blobs": arrays, "best": np.float32(-0.5)})
    Path("m.pkl").write_bytes(content.getvalue().replace(b"numpy._core", b"numpy.core"))
    assert (pickle.loads(content.getvalue(), encoding="latin1")["blobs"]["wide"] == WIDE).all()
    assert gives(under("blobs.", arrays), "m.pkl") == {"best": -0.5}


def test_objects_and_bfloat16_in_numpy_files():
    saved = {"conv": [WIDE, CUBE], "version": 2}
    np.save("m.npy", saved)
    assert gives({"conv.0": WIDE, "conv.1": CUBE}, "m.npy") == {"version": 2}
    half = CUBE.astype(ml_dtypes.bfloat16)
    np.savez_compressed("m.npz", net=saved, half=half, turned=half.T)
    expected = {"net.conv.0": WIDE, "net.conv.1": CUBE, "half": half, "turned": half.T}
    assert gives(expected, "m.npz") == {"net.version": 2}
    assert tensors("m.npz")["half"]["parts"][0]["dtype"] == "bf16"
    np.save("tied.npy", {"a": CUBE, "b": CUBE})
    assert "copy in 'b'" in ok("tied.npy", "tied.zt").stderr
    np.save("void.npy", np.zeros(2, "V2"))
    assert "|V2" in refusal("void.npy")


def test_the_tar_form_of_pytorch_0_1():
    def pickled(*values):
        return b"".join(pickle.dumps(value, protocol=2) for value in values)

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return str(value[0]) if type(value) is list else None

    storages = pickled(1, (7, "cpu", torch.FloatStorage)) + struct.pack("<q", WIDE.size)
    storages += WIDE.tobytes() + pickled([(8, 7, 100, 50)])
    described = pickled(2, (1, 7, torch.FloatTensor)) + struct.pack("<6q", 2, 3, 4, 1, 9, 5)
    described += pickled((2, 8, torch.FloatTensor)) + struct.pack("<4q", 1, 6, 1, 2)
    top = io.BytesIO()
    Pickler(top, protocol=2).dump(OrderedDict(weight=Call(nn.Parameter, [1]), bias=[2]))
    members = {"sys_info": pickled({}), "pickle": top.getvalue()}
    with tarfile.open("m.pth", "w", format=tarfile.PAX_FORMAT) as archive:
        for name, content in (members | {"tensors": described, "storages": storages}).items():
            Path(name).write_bytes(content)
            archive.add(name)
    gives(torch.load("m.pth", weights_only=False), "m.pth")


def test_a_tied_weight_is_named_when_it_is_copied():
    shared = torch.ones(4, 2)
    torch.save({"embed": shared, "head": shared, "equal": shared.clone()}, "m.pt")
    for options in ((), ("--cast", "f16")):
        assert ok("--force", *options, "m.pt", "m.safetensors").stderr.endswith("copy in 'head'\n")
    assert not ok("--exclude", "head", "m.pt", "once.zt").stderr
    assert not ok("once.zt", "once.safetensors").stderr
