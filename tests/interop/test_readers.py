"""Files that torch, numpy, onnx and h5py write give the values that those libraries read back."""

import json
import os
import zipfile
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import onnx
import pytest
import torch
from command import cat, ok, refused, report, tensors

RANDOM = np.random.default_rng(0)
# Larger than a piece of the pipeline and than what a strided read holds at once.
LARGE = RANDOM.integers(0, 1000, (701, 1303)).astype(np.float32)
CUBE = RANDOM.integers(0, 100, (5, 6, 7))
NUMPY_TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]
FP6 = ["e2m3", "e3m2"]


def holds(path, expected, *options):
    """`expected` has each tensor's shape and bytes. One conversion gives them all."""
    ok(*options, "--force", "--no-sync", path, "out.safetensors")
    content = Path("out.safetensors").read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    assert sorted(header) == sorted(expected)
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        same = (tuple(entry["shape"]), content[start + begin : start + end]) == expected[name]
        assert same, name


def of_numpy(array):
    array = np.asarray(array)
    return array.shape, array.astype(array.dtype.newbyteorder("<")).tobytes()


def of_torch(tensor):
    flat = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach()).reshape(-1)
    return tuple(tensor.shape), flat.view(torch.uint8).numpy().tobytes()


def type_of(entry):
    return entry["parts"][0]["type"] or entry["parts"][0]["dtype"]


def rezip(path, change=lambda name, content: content):
    with zipfile.ZipFile(path) as old:
        members = {name: change(name, old.read(name)) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for name, content in members.items():
            new.writestr(name, content)


def torch_views():
    large, cube = torch.from_numpy(LARGE), torch.from_numpy(CUBE)
    noted = torch.nn.Parameter(torch.ones(2))
    noted.note = "kept"
    return {
        "large": large,
        "turned": large.T,
        "rows": large[300:400],
        "steps": large[::3, 5::2],
        "column": large[:, 7],
        "windows": large[0].unfold(0, 9, 2),
        "repeated": cube[0, 0].expand(4, 7),
        "permuted": cube.permute(2, 0, 1),
        "scalar": cube[1, 2, 3],
        "empty": cube[:0],
        "noted": noted,
    }


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("zipped", [True, False])
def test_pytorch_views_and_plain_values(protocol, zipped):
    net = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4)).state_dict()
    plain = {"epoch": 3, "seed": 2**64 - 1, "best": -(2**40), "config": {"betas": [0.9, 0.5]}}
    views = torch_views()
    saved = {"net": net, "list": [views, {7: views["rows"]}], "size": torch.Size([2]), **plain}
    torch.save(saved, "m", pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    expected = {f"net.{name}": tensor for name, tensor in net.items()}
    expected |= {f"list.0.{name}": tensor for name, tensor in views.items()}
    expected["list.1.7"] = views["rows"]
    holds("m", {name: of_torch(tensor) for name, tensor in expected.items()})
    assert report("info", "m")["attributes"] == {"list.0.noted.note": "kept", "size": [2], **plain}


def test_pytorch_types():
    names = {"bfloat16": "bf16", "float16": "f16", "float64": "f64", "int8": "i8", "int16": "i16"}
    names |= {"uint16": "u16", "uint64": "u64", "bool": "bool", "complex64": "complex64"}
    names |= {"float8_e4m3fn": "f8_e4m3fn", "float8_e5m2": "f8_e5m2", "float8_e8m0fnu": "f8_e8m0"}
    state = {name: torch.from_numpy(CUBE).float().to(getattr(torch, name))[1:].mT for name in names}
    torch.save(state, "m.pt")
    assert {name: type_of(entry) for name, entry in tensors("m.pt").items()} == names
    holds("m.pt", {name: of_torch(tensor) for name, tensor in state.items()})


def test_pytorch_training_checkpoint():
    net = torch.nn.Linear(3, 2)
    optimizer = torch.optim.AdamW(net.parameters())
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 5])
    net(torch.ones(3)).sum().backward()
    optimizer.step()
    saved = {"net": net.state_dict(), "optimizer": optimizer.state_dict()}
    saved |= {"schedule": schedule.state_dict(), "rng": torch.get_rng_state()}
    torch.save({**saved, "best": float("inf"), "key": bytearray(b"\xff")}, "m.ckpt")
    expected = {"net.weight": net.weight, "net.bias": net.bias, "rng": saved["rng"]}
    for index, state in saved["optimizer"]["state"].items():
        expected |= {f"optimizer.state.{index}.{name}": value for name, value in state.items()}
    holds("m.ckpt", {name: of_torch(tensor) for name, tensor in expected.items()})
    attributes = report("info", "out.safetensors")["attributes"]
    assert attributes["optimizer.param_groups"][0]["betas"] == [0.9, 0.999]
    assert attributes["schedule"]["milestones"] == {"3": 1, "5": 1}


def test_pytorch_lazy_signs_and_a_tensor_from_a_tpu():
    numbers = torch.complex(torch.from_numpy(LARGE) + 1, torch.from_numpy(LARGE) - 0.5)

    class OnTpu:
        def __reduce__(self):
            rebuild = torch._utils._rebuild_device_tensor_from_cpu_tensor
            return rebuild, (numbers, numbers.dtype, "cpu", False)

    state = {"conj": numbers.conj(), "adjoint": numbers.mH, "neg": (numbers + 0).conj().imag}
    torch.save({**state, "both": numbers.conj()._neg_view(), "tpu": OnTpu()}, "m.pt")
    back = torch.load("m.pt", weights_only=False)
    holds("m.pt", {name: of_torch(tensor) for name, tensor in back.items()})


def test_pytorch_without_crcs(monkeypatch):
    monkeypatch.setattr(torch.serialization, "get_crc32_options", lambda: False)
    torch.save(torch_views(), "m.pt")
    with zipfile.ZipFile("m.pt") as archive:
        assert not any(member.CRC for member in archive.infolist())
    holds("m.pt", {name: of_torch(tensor) for name, tensor in torch_views().items()})


def test_pytorch_deflated_and_zip64(monkeypatch):
    torch.save(torch_views(), "m.pt")
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 100)
        rezip("m.pt")
    holds("m.pt", {name: of_torch(tensor) for name, tensor in torch_views().items()})


def test_pytorch_from_a_big_endian_machine():
    torch.save({"w": torch.from_numpy(LARGE.byteswap()).T}, "m.pt")
    rezip("m.pt", lambda name, content: b"big" if name.endswith("/byteorder") else content)
    holds("m.pt", {"w": of_torch(torch.load("m.pt")["w"])})


def test_pytorch_shards():
    Path("hub").mkdir()
    state = {"a": torch.ones(2), "b": torch.zeros(3)}
    files = {name: f"pytorch_model-0000{i}-of-00002.bin" for i, name in enumerate(state, 1)}
    for name, file in files.items():
        torch.save({name: state[name]}, f"hub/{file}")
    Path("hub/pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": files}))
    for path in ("hub", "hub/pytorch_model.bin.index.json"):
        holds(path, {name: of_torch(tensor) for name, tensor in state.items()})


def test_pytorch_names_what_it_cannot_read_and_runs_nothing():
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"w": torch.ones(2), "x": MakesAFolder()}, "m.pt")
    assert "'x' (posix.mkdir)" in refused("m.pt", "out.zt")["message"]
    holds("m.pt", {"w": of_torch(torch.ones(2))}, "--allow-loss", "objects")
    assert not Path("ran").exists()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save):
    arrays = {order + code: CUBE.astype(order + code) for order in "<>" for code in NUMPY_TYPES}
    arrays |= {"a/b.c": LARGE, "scalar": np.float32(2), "empty": np.zeros((0, 3))}
    arrays |= {"fortran": np.asfortranarray(LARGE.astype(">f4")), "cube": np.asfortranarray(CUBE)}
    save("m.npz", **arrays)
    os.rename("m.npz", "m.pt")
    with np.load("m.pt") as back:
        expected = {name: of_numpy(back[name]) for name in back if "c16" not in name}
    holds("m.pt", expected, "--exclude", "*c16")
    assert cat("m.pt", ">c16") == CUBE.astype("<c16").tobytes()
    assert cat("m.pt", "fortran", "--as", "f32") == LARGE.tobytes()


def test_npy_and_arrays_that_are_no_tensors():
    np.save("embed.npy", LARGE.T)
    holds("embed.npy", {"embed": of_numpy(LARGE.T)})
    np.savez("m.npz", w=CUBE, things=np.array([{}]), rows=np.zeros(2, [("a]'", "f4", (2,))]))
    assert "object array" in refused("--exclude", "rows", "m.npz", "out.zt")["message"]
    holds("m.npz", {"w": of_numpy(CUBE)}, "--exclude", "things", "--exclude", "rows")


@pytest.mark.parametrize("form", ["raw", "typed", "external"])
def test_onnx(form):
    narrow = ["bfloat16", "float8_e4m3fn", "float8_e5m2fnuz", "int4", "uint4", "float4_e2m1fn"]
    arrays = {code: (CUBE - 50).astype(code) for code in NUMPY_TYPES[:-1]}
    arrays |= {name: (CUBE[0] % 7 - 3).astype(getattr(ml_dtypes, name)) for name in narrow}
    arrays |= {"long": LARGE[:100].astype(np.int64) - 9, "empty": np.zeros((0, 2), np.int32)}
    raw = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    expected = {tensor.name: (tuple(tensor.dims), tensor.raw_data) for tensor in raw}
    typed = [onnx.helper.make_tensor(t.name, t.data_type, t.dims, arrays[t.name]) for t in raw]
    graph = onnx.helper.make_graph([], "g", [], [], typed if form == "typed" else raw)
    model = onnx.helper.make_model(graph, producer_name="us")
    onnx.helper.set_model_props(model, {"author": "me"})
    onnx.save(model, "m", save_as_external_data=form == "external", location="d", size_threshold=0)
    assert "--allow-loss graph" in refused("m", "out.zt")["message"]
    del expected["int4"], expected["uint4"]  # Safetensors has no such types
    holds("m", expected, "--allow-loss", "graph", "--exclude", "*int4")
    for name in narrow:
        assert cat("m", name, "--as", "f32") == arrays[name].astype(np.float32).tobytes()
    attributes = report("info", "m")["attributes"]
    assert (attributes["author"], attributes["onnx.producer_name"]) == ("me", "us")


def test_onnx_six_bit_floats():
    arrays = {n: (CUBE[0] % 7 - 3).astype(getattr(ml_dtypes, f"float6_{n}fn")) for n in FP6}
    raw = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], raw)), "m.onnx")
    for name, array in arrays.items():
        assert cat("m.onnx", name, "--as", "f32") == array.astype(np.float32).tobytes()


def test_onnx_subgraphs_constants_and_sparse_initializers():
    helper, tensor = onnx.helper, onnx.numpy_helper.from_array

    def graph(nodes=(), **arrays):
        return helper.make_graph(nodes, "g", [], [], [tensor(a, n) for n, a in arrays.items()])

    loop = helper.make_node("Loop", [], [], body=graph(deep=CUBE[2]))
    branches = {"else_branch": graph([loop], w=CUBE[0]), "then_branch": graph(w=CUBE[1])}
    constant = helper.make_node("Constant", [], ["c"], value=tensor(CUBE))
    main = graph([helper.make_node("If", [], [], **branches), constant], top=CUBE)
    sparse = helper.make_sparse_tensor(tensor(np.ones(1), "few"), tensor(np.array([2])), [3, 4])
    main.sparse_initializer.append(sparse)
    onnx.save(helper.make_model(main), "m.onnx")
    lost = f"3 nodes, with {tensor(CUBE).ByteSize()} bytes of constant tensors"
    assert lost in refused("--exclude", "few", "m.onnx", "out.zt")["message"]
    assert "sparse" in refused("--allow-loss", "graph", "m.onnx", "out.zt")["message"]
    arrays = {"top": CUBE, "subgraph1/w": CUBE[0], "deep": CUBE[2], "subgraph3/w": CUBE[1]}
    expected = {name: of_numpy(array) for name, array in arrays.items()}
    holds("m.onnx", expected, "--allow-loss", "graph", "--exclude", "few")


@pytest.mark.parametrize(("libver", "userblock"), [("earliest", 0), ("v110", 1 << 17)])
def test_hdf5(libver, userblock):
    with h5py.File("m", "w", libver=(libver, "v110"), userblock_size=userblock) as file:
        for name in (order + code for order in "<>" for code in NUMPY_TYPES[:-1]):
            file[f"plain/{name}"] = CUBE.astype(name)
            packed = {"chunks": (2, 4, 3), "compression": "gzip", "shuffle": True}
            file.create_dataset(f"packed/{name}", data=CUBE.astype(name), **packed)
        file.create_dataset("large", data=LARGE, compression="gzip", shuffle=True)
        file.create_dataset("whole", data=LARGE, chunks=LARGE.shape, compression=1)
        file.create_dataset("tiles", data=LARGE, chunks=(100, 99), maxshape=(701, None))
        file.create_dataset("grows", data=CUBE, chunks=(2, 2, 2), maxshape=(None, None, 7))
        file.create_dataset("summed", data=CUBE, chunks=(2, 2, 2), fletcher32=True)
        file.create_dataset("unwritten", (3, 2), "f4", fillvalue=7)
        file.create_dataset("no_scalar", (), "f4")
        file.create_dataset("holes", (9, 9), "i2", chunks=(2, 2), fillvalue=-1)[4, 4] = 5
        file.create_dataset("gaps", (9, 9), "i2", chunks=(2, 2), compression=1)[4, 4] = 5
        file["scalar"], file["empty"] = 1.5, np.zeros((0, 2))
        names = ["tied", "soft"]
        file.visititems(lambda n, item: names.append(n) if isinstance(item, h5py.Dataset) else None)
        file["tied"], file["soft"] = file["large"], h5py.SoftLink("/grows")
    with h5py.File("m") as file:
        holds("m", {name: of_numpy(file[name][()]) for name in names})


def test_hdf5_bfloat16_as_keras_writes_it():
    array = CUBE.astype(ml_dtypes.bfloat16)
    with h5py.File("m.weights.h5", "w") as file:
        file.create_dataset("vars/0", data=array).attrs["dtype"] = "bfloat16"
        file["unknown"] = array
    assert cat("m.weights.h5", "vars/0", "--as", "f32") == CUBE.astype(np.float32).tobytes()
    assert "opaque" in refused("cat", "m.weights.h5", "unknown")["message"]


def test_hdf5_attributes():
    values = {"text": "é", "names": ["a", "bc"], "grid": [[1, 2], [3, 4]], "on": True, "none": []}
    with h5py.File("m.h5", "w") as file:
        file.attrs.update(values)
        group = file.create_group("g")
        group.attrs.update(fixed=np.array([b"a", b"bc"]), half=np.float16(0.5))
        group.attrs["big"] = np.array([-2], ">i2")
        file["type"] = np.dtype("f4")
        file["type"].attrs["unit"] = "m"
    expected = {**values, "g/fixed": ["a", "bc"], "g/half": 0.5, "g/big": [-2], "type/unit": "m"}
    assert report("info", "m.h5")["attributes"] == expected


def test_hdf5_makes_up_only_so_many_fill_values():
    with h5py.File("m.h5", "w") as file:
        file.create_dataset("plain", (1000,), "u1")
        file.create_dataset("chunked", (1000,), "u1", chunks=(100,))[:100] = 1
    for name, unwritten in {"plain": 1000, "chunked": 900}.items():
        error = refused("cat", "--limit", f"decoded_bytes={unwritten - 1}", "m.h5", name)
        assert f"limit decoded_bytes={unwritten}" in error["message"]
        assert cat("--limit", f"decoded_bytes={unwritten}", "m.h5", name).count(0) == unwritten


def test_hdf5_with_a_damaged_shape_is_refused():
    with h5py.File("m.h5", "w", libver=("earliest", "v110")) as file:
        file.create_dataset("w", data=np.ones(777), chunks=(10,))
    sound, damaged = (np.array(dims, "<u8").tobytes() for dims in ([777, 777], [999, 777]))
    Path("m.h5").write_bytes(Path("m.h5").read_bytes().replace(sound, damaged))
    assert "maximum" in refused("m.h5", "out.zt")["message"]


def test_hdf5_opens_no_other_file():
    with h5py.File("other.h5", "w") as file:
        file["w"] = CUBE
    with h5py.File("m.h5", "w") as file:
        file["w"], file["loop"] = CUBE, file["/"]
        file["link"], file["via"] = h5py.ExternalLink("other.h5", "w"), h5py.SoftLink("/link")
        file.create_dataset("x_stored", data=CUBE, external="raw")
        file.create_dataset("x_lzf", data=CUBE, compression="lzf")
        file["x_text"] = "words"
        layout = h5py.VirtualLayout(CUBE.shape, CUBE.dtype)
        layout[:] = h5py.VirtualSource("other.h5", "w", CUBE.shape)
        file.create_virtual_dataset("x_virtual", layout)
    causes = {"stored": "external", "lzf": "lzf", "text": "string", "virtual": "virtual dataset"}
    for name, cause in causes.items():
        assert cause in refused("cat", "m.h5", f"x_{name}")["message"].replace(f"x_{name}", "")
    assert "'link', 'loop' and 'via'" in refused("--exclude", "x_*", "m.h5", "out.zt")["message"]
    holds("m.h5", {"w": of_numpy(CUBE)}, "--exclude", "x_*", "--allow-loss", "objects")


def save_deflated_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("w", data=LARGE, chunks=LARGE.shape, compression=0)


CHECKSUMMED = {
    "stored.npz": lambda path: np.savez(path, w=LARGE),
    "fortran.npz": lambda path: np.savez(path, w=LARGE.T),
    "deflated.npz": lambda path: np.savez_compressed(path, w=LARGE),
    "whole.pt": lambda path: torch.save({"w": torch.from_numpy(LARGE)}, path),
    "view.pt": lambda path: torch.save({"w": torch.from_numpy(LARGE)[300:400]}, path),
    "deflated.h5": save_deflated_hdf5,
}


@pytest.mark.parametrize("name", CHECKSUMMED)
def test_a_corrupt_file_never_becomes_a_clean_one(name):
    CHECKSUMMED[name](name)
    content = bytearray(Path(name).read_bytes())
    content[len(content) // 2] ^= 1
    Path(name).write_bytes(content)
    for rest in (["out.zt"], ["out.gguf"], ["--cast", "f16", "out.safetensors"]):
        assert "corrupt" in refused(name, *rest)["message"]
    assert "corrupt" in refused("verify", name)["message"]


def test_a_file_at_the_limit_of_tensors_is_read():
    torch.save({"a": torch.ones(1), "b": torch.ones(1)}, "m.pt")
    assert len(tensors("--limit", "tensors=2", "m.pt")) == 2
    assert refused("ls", "--limit", "tensors=1", "m.pt")["kind"] == "LimitExceeded"


def test_another_format_loads_none_of_their_libraries():
    np.save("w.npy", CUBE)
    ok("w.npy", "m.safetensors")
    os.rename("m.safetensors", "unnamed")
    loaded = ok("unnamed", "m.zt", env={"LD_DEBUG": "files"}).stderr
    assert "safetensors.so" in loaded
    assert not [name for name in ("libhdf5", "libisal", "libprotobuf-lite") if name in loaded]
