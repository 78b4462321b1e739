"""What Keras, Flax, NeMo, Zarr, ONNX exporters and ComfyUI save gives the values that they hold."""

import importlib
import json
import os
import tarfile
import zipfile
from pathlib import Path

import gguf
import h5py
import ml_dtypes
import msgpack
import numcodecs
import numpy as np
import onnx
import pytest
import torch
import zarr
from command import cat, digests, ok, refused, report, sha256, tensors
from data import write_flax
from safetensors.torch import save_file
from test_readers import CUBE, holds, of_numpy, of_torch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
FLOATS = (CUBE / 4).astype(np.float32)


def holds_arrays(path, arrays, *options):
    holds(path, {name: of_numpy(array) for name, array in arrays.items()}, *options)
    return report("info", path)["attributes"]


def refusal(*args):
    return refused(*args, "out.zt")["message"]


def attachments(path):
    return sorted(each["name"] for each in report("info", path)["attachments"])


# Keras


@pytest.fixture(scope="module")
def keras_model():
    os.environ["KERAS_BACKEND"] = "torch"
    keras = importlib.import_module("keras")
    layers = [
        keras.layers.Dense(64),
        keras.layers.Dense(64, dtype="bfloat16"),
        keras.layers.Dense(2),
    ]
    return keras.Sequential([keras.Input((64,)), *layers])


def keras_weights(model):
    names = ["dense", "dense_1", "dense_2"]
    return {
        f"layers/{name}/vars/{i}": of_torch(variable.value)
        for name, layer in zip(names, model.layers, strict=True)
        for i, variable in enumerate(layer.weights)
    }


def test_keras_archives_and_folders(keras_model):
    keras_model.save("m.keras")
    keras_model.save("folder", zipped=False)
    with zipfile.ZipFile("m.keras") as saved, zipfile.ZipFile("deflated", "w", 8) as again:
        for name in reversed(saved.namelist()):
            again.writestr(name, saved.read(name))
    os.link("m.keras", "misnamed.h5")
    for path in ("m.keras", "deflated", "misnamed.h5", "folder"):
        holds(path, keras_weights(keras_model))
        assert attachments(path) == ["config.json", "metadata.json"]
    Path("folder/assets/lookup").mkdir(parents=True, exist_ok=True)
    Path("folder/assets/lookup/words").write_text("a b")
    ok("--to", "safetensors", "folder", "out/")
    assert Path("out/assets/lookup/words").read_text() == "a b"


def test_a_keras_archive_with_a_changed_bit_lists_and_does_not_convert(keras_model):
    keras_model.save("m.keras")
    content = bytearray(Path("m.keras").read_bytes())
    content[content.index(keras_weights(keras_model)["layers/dense/vars/0"][1]) + 99] ^= 1
    Path("m.keras").write_bytes(content)
    assert len(tensors("m.keras")) == 6
    assert "CRC" in refusal("m.keras")
    ok("-i", "crc=ignore", "m.keras", "out.zt")
    Path("m.keras").write_bytes(content[:-200])
    assert "cut short" in refusal("--force", "m.keras")


def test_keras_shards(keras_model):
    Path("m").mkdir()
    keras_model.save_weights("m/m.weights.json", max_shard_size=16500 / 2**30)
    shards = sorted(Path("m").glob("*.h5"))
    assert len(shards) > 1
    for path in ("m", "m/m.weights.json", shards[-1]):
        holds(path, keras_weights(keras_model))
    shards[0].unlink()
    assert shards[0].name in refusal("m")
    Path("m/m.weights.json").write_text('{"weight_map": {"/a": "../out.safetensors"}}')
    assert "outside" in refusal("m")


def test_a_keras_file_beside_an_index_that_does_not_name_it_is_read_alone():
    Path("m.weights.json").write_text('{"weight_map": {"/a": "m_00000.weights.h5"}}')
    with h5py.File("m_00001.weights.h5", "w") as file:
        file["w"] = CUBE
    holds_arrays("m_00001.weights.h5", {"w": CUBE})


# Flax


def flax_array(array):
    return msgpack.ExtType(1, msgpack.packb((array.shape, array.dtype.name, array.tobytes())))


def test_a_file_that_flax_wrote():
    tree = write_flax.tree()
    arrays = {f"params/Dense_0/{k}": v for k, v in tree["params"]["Dense_0"].items()}
    arrays |= {f"state/0/{k}": v for k, v in tree["state"][0].items()}
    arrays["params/codes"] = tree["params"]["codes"]
    content = Path(write_flax.__file__).with_name("flax_model.msgpack").read_bytes()
    assert b"__msgpack_chunked_array__" in content
    Path("m").mkdir()
    for name in ("checkpoint_7", "m/flax_model.msgpack"):
        Path(name).write_bytes(content)
    plain = {"state/1": {"rate": 0.5, "best": 0.25, "offset": -300}, "step": 7, "phase": [1, 2]}
    assert holds_arrays("checkpoint_7", arrays) == holds_arrays("m", arrays) == plain
    Path("m/flax_model.msgpack").write_bytes(content[:-20])
    assert "cut short" in refusal("m")


def test_flax_chunks_go_by_their_numbers_and_shards_by_their_index():
    pieces = dict(enumerate(np.split(FLOATS.ravel(), 14)))
    chunks = {str(i): flax_array(pieces[i]) for i in sorted(pieces, key=str)}
    shape = {"2": 7, "1": 6, "0": 5}
    chunked = {"chunks": chunks, "shape": shape, "__msgpack_chunked_array__": True}
    files = {"a/w": "flax_model-00001-of-00002.msgpack", "b": "flax_model-00002-of-00002.msgpack"}
    Path(files["a/w"]).write_bytes(msgpack.packb({"a": {"w": chunked}}))
    Path(files["b"]).write_bytes(msgpack.packb({"b": flax_array(CUBE)}))
    Path("flax_model.msgpack.index.json").write_text(json.dumps({"weight_map": files}))
    holds_arrays(files["b"], {"a/w": FLOATS, "b": CUBE})
    del chunks["13"]
    Path(files["a/w"]).write_bytes(msgpack.packb({"a": {"w": chunked}}))
    assert "'a/w'" in refusal(files["b"])


def test_flax_arrays_that_lie_elsewhere_are_a_loss():
    Path("checkpoint").write_bytes(
        msgpack.packb({"b": flax_array(CUBE), "a": {"w": "PLACEHOLDER://a.w"}})
    )
    assert "'a/w'" in refusal("checkpoint")
    holds_arrays("checkpoint", {"b": CUBE}, "--allow-loss", "tensors")


# NeMo


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_a_nemo_archive(form):
    weights = {"w": torch.tensor(FLOATS), "t": torch.tensor(CUBE[0]).T}
    Path("inside").mkdir()
    Path("inside/model_config.yaml").write_text("sample_rate: 16000\n")
    Path(f"inside/{'é' * 60}_tokenizer.model").write_bytes(bytes(range(256)) * 9)
    os.link("inside/model_config.yaml", "inside/same.yaml")
    side_files = digests("inside")
    torch.save(weights | {"step": 7}, "inside/model_weights.ckpt")
    with tarfile.open("m.nemo", "w", format=form) as archive:
        archive.add("inside", arcname=".")
    with tarfile.open("m.nemo") as archive:
        last = archive.getmembers()[-1]
    holds("m.nemo", {name: of_torch(values) for name, values in weights.items()})
    assert report("info", "m.nemo")["attributes"] == {"step": 7}
    ok("--to", "safetensors", "m.nemo", "out/")
    assert side_files.items() <= digests("out").items()
    for length in (last.offset_data + 1, last.offset):
        os.truncate("m.nemo", length)
        assert "cut short" in refusal("m.nemo")


def test_a_member_may_not_leave_the_output():
    torch.save({"w": torch.ones(2)}, "model_weights.ckpt")
    with tarfile.open("m.nemo", "w") as archive:
        archive.add("model_weights.ckpt")
        archive.addfile(tarfile.TarInfo("../escaped"))
    assert "outside" in refused("--to", "safetensors", "m.nemo", "out/")["message"]


# Zarr


def test_zarr_2():
    root = zarr.create_group("m.zarr", zarr_format=2, attributes={"step": 7})
    nested = {"name": "v2", "separator": "/"}
    settings = {
        "a/b/blosc": (FLOATS, {"compressors": numcodecs.Blosc("lz4")}),
        "big": (CUBE.astype(">i2"), {"compressors": numcodecs.Zlib(), "order": "F"}),
        "nested": (
            CUBE.astype("c8"),
            {"compressors": numcodecs.GZip(), "chunk_key_encoding": nested},
        ),
        "raw": (CUBE > 50, {"compressors": None, "fill_value": None}),
        "scalar": (np.array(2.5), {}),
    }
    for name, (array, options) in settings.items():
        root.create_array(name, data=array, chunks=(2, 4, 3)[: array.ndim], **options)
    sparse = root.create_array("sparse", shape=(5,), chunks=(2,), dtype="f4", fill_value=np.nan)
    sparse[2] = 1
    sparse.attrs["unit"] = "m"
    root["a"].attrs["depth"] = 1
    zarr.consolidate_metadata("m.zarr")
    arrays = {name: array for name, (array, _) in settings.items()} | {"sparse": sparse[:]}
    assert holds_arrays("m.zarr", arrays) == {"step": 7, "a/depth": 1}
    assert tensors("m.zarr")["sparse"]["attributes"] == {"unit": "m"}
    holds_arrays("m.zarr/big", {"big": CUBE.astype("i2")})
    root.create_array("delta", data=CUBE, filters=[numcodecs.Delta("i8")])
    assert "'delta'" in refusal("m.zarr")
    holds_arrays("m.zarr", arrays, "--exclude", "delta")


def test_zarr_3():
    root = zarr.create_group("m.zarr", attributes={"step": 7})
    root.create_array("a/sharded", data=FLOATS, chunks=(1, 2, 7), shards=(2, 4, 7))
    root.create_array("dots", data=CUBE, chunks=(2, 2, 2), chunk_key_encoding={"name": "v2"})
    root.create_array("scalar", data=np.array(3))
    arrays = {"a/sharded": FLOATS, "dots": CUBE, "scalar": np.array(3)}
    assert holds_arrays("m.zarr", arrays) == holds_arrays("m.zarr/zarr.json", arrays) == {"step": 7}
    Path("m.zarr/dots/1.1.1").write_bytes(b"damaged")
    assert "1.1.1" in refusal("m.zarr")


def test_zarr_arrays_with_no_group_as_t5x_writes_them():
    values = FLOATS.astype(ml_dtypes.bfloat16)
    zarr.create_array("m/target.kernel", data=values.view("u2"), chunks=(2, 6, 7), zarr_format=2)
    metadata = Path("m/target.kernel/.zarray")
    changes = {"dtype": "bfloat16", "fill_value": None}
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | changes))
    holds_arrays("m", {"target.kernel": values})
    Path("m/checkpoint").write_bytes(msgpack.packb({"bias": flax_array(CUBE)}))
    assert "'checkpoint'" in refusal("m")


# ONNX and ComfyUI


def test_onnx_weights_in_constant_nodes():
    helper, tensor = onnx.helper, onnx.numpy_helper.from_array

    def constant(name, array):
        return helper.make_node("Constant", [], [name], value=tensor(np.asarray(array), "other"))

    half = FLOATS[0].astype(np.float16)
    typed = helper.make_tensor("", onnx.TensorProto.FLOAT, [7], FLOATS[0, 0])
    nodes = [constant("w", FLOATS), constant("axes", [1, 2]), constant("epsilon", [1e-5])]
    nodes += [helper.make_node("Constant", [], ["typed"], value=typed)]
    nodes += [helper.make_node("Constant", [], ["list"], value_floats=[0.5, 1.5])]
    nodes += [helper.make_node("Other", [], ["setting"], value=tensor(FLOATS))]
    nodes += [
        helper.make_node(
            "Loop", [], [], body=helper.make_graph([constant("deep", half)], "b", [], [])
        )
    ]
    model = helper.make_model(helper.make_graph(nodes, "g", [], [], [tensor(CUBE, "first")]))
    arrays = {
        "w": FLOATS,
        "typed": FLOATS[0, 0],
        "list": np.float32([0.5, 1.5]),
        "deep": half,
        "first": CUBE,
    }
    onnx.save(model, "m.onnx")
    onnx.save(
        model, "split.onnx", save_as_external_data=True, size_threshold=0, convert_attribute=True
    )
    for path in ("m.onnx", "split.onnx"):
        holds_arrays(path, arrays, "--allow-loss", "graph")


def test_a_comfyui_gguf_gives_the_recorded_shapes():
    conv = np.random.default_rng(0).normal(size=(4, 2, 4, 4, 4)).astype(np.float32)
    kind = gguf.GGMLQuantizationType.Q8_0
    blocks = gguf.quantize(conv.reshape(2, 256), kind)
    writer = gguf.GGUFWriter("m.gguf", "sdxl")
    for name in ("dense", "blocks"):
        writer.add_array(f"comfy.gguf.orig_shape.{name}", list(conv.shape))
    writer.add_tensor("dense", conv.reshape(2, 256))
    writer.add_tensor("blocks", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert tensors("m.gguf")["blocks"]["shape"] == [2, 256]
    arrays = {"dense": conv, "blocks": gguf.dequantize(blocks, kind).reshape(conv.shape)}
    holds_arrays("m.gguf", arrays, "--dequantize", "f32")
    assert "folded" in refusal("--dequantize", "f32", "--rename", "^=net.", "m.gguf")
    holds_arrays("m.gguf", {"blocks": arrays["blocks"]}, "--dequantize=f32", "--exclude=dense")
    ok("m.gguf", "m.zt")
    ok("m.zt", "back.gguf")
    assert sha256("back.gguf") == sha256("m.gguf")
    ok("--dequantize", "f16", "m.gguf", "wide.gguf")
    assert [list(each.shape) for each in gguf.GGUFReader("wide.gguf").tensors] == [[256, 2]] * 2


def test_comfyui_scaled_fp8():
    state = {"net.scaled_fp8": torch.empty(0, dtype=torch.float8_e4m3fn)}
    expected = {}
    shapes = {(5, 42): [(), (1,), (1, 1), (5,), (5, 1)], (5, 2, 3, 7): [(), (5,), (5, 1, 1, 1)]}
    cases = [(shape, each) for shape, scales in shapes.items() for each in scales]
    for dtype in (torch.float8_e4m3fn, torch.float8_e5m2):
        for i, (shape, scale_shape) in enumerate(cases):
            name = f"net.{dtype}.{i}."
            codes = torch.tensor(FLOATS - 9).reshape(shape).to(dtype)
            scale = torch.rand(scale_shape).to(torch.bfloat16 if i % 3 == 0 else torch.float32)
            sides = ("scale_weight", "scale_input") if i % 2 else ("weight_scale", "input_scale")
            state |= {name + "weight": codes, name + sides[0]: scale}
            state[name + sides[1]] = torch.tensor(0.5)
            column = scale.float().reshape(-1, *[1] * (len(shape) - 1))
            expected[name + "weight"] = codes.float() * column
    state[name + "comfy_quant"] = torch.zeros(9, dtype=torch.uint8)
    state["plain.weight"] = expected["plain.weight"] = codes.clone()
    save_file(state, "m.safetensors", {"_quantization_metadata": "{}"})
    expected = {name: of_torch(values) for name, values in expected.items()}
    holds("m.safetensors", expected, "--dequantize", "f32")
    assert "_quantization_metadata" not in report("info", "out.safetensors")["attributes"]
    ok("--apply", "lift", "m.safetensors", "lifted.zt")
    holds("lifted.zt", expected, "--dequantize", "f32")
    unmarked = {"a.up.weight": codes, "a.up.weight_scale": torch.tensor(1.0)}
    save_file(unmarked | {"a.down.weight": codes.clone()}, "plain.safetensors")
    assert (
        cat("--as", "f32", "plain.safetensors", "a.down.weight") == codes.float().numpy().tobytes()
    )
    save_file(state | {name + "weight": codes.view(torch.int8)}, "int8.safetensors")
    assert "ComfyUI" in refusal("--dequantize", "f32", "int8.safetensors")
