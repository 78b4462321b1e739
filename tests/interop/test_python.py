"""The Python package, against NumPy, PyTorch and the safetensors and gguf packages."""

import gc
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import threading
import tracemalloc
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import h5py
import ml_dtypes
import models
import numpy as np
import pytest
import safetensors
import safetensors.numpy
import safetensors.torch
import torch
import web
import wheel_package
from command import ok, peer, report, sha256

pytestmark = pytest.mark.filterwarnings("ignore:llama.cpp will not run")
GRID = np.arange(4 * 6 * 5, dtype=np.float32).reshape(4, 6, 5)


@pytest.fixture(scope="module")
def zt():
    return wheel_package.package()


def bits(tensor):
    return tensor.dtype, tensor.shape, tensor.contiguous().flatten().view(torch.uint8).tolist()


def every_type():
    names = "bool uint8 int8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32"
    names += " float64 complex64 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz"
    state = {name: torch.arange(6).reshape(2, 3).to(getattr(torch, name)) for name in names.split()}
    return state | {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3)}


@pytest.mark.parametrize("to", ["zt", "safetensors", "icechunk"])
def test_every_type_loads_as_itself(zt, to):
    state = every_type()
    safetensors.torch.save_file(state, "theirs.safetensors")
    ok("--to", to, "theirs.safetensors", "m")
    loaded, arrays = zt.load("m", framework="torch"), zt.load("m")
    with zt.open("m") as source:
        for name, tensor in state.items():
            assert bits(loaded[name]) == bits(torch.from_dlpack(source[name])) == bits(tensor)
            assert f"torch.{arrays[name].dtype.name}" == str(tensor.dtype)
            assert list(arrays[name].tobytes()) == bits(tensor)[2]


def test_safetensors_reads_every_type_that_is_saved(zt):
    state = every_type()
    zt.save(state, "m.safetensors")
    theirs = safetensors.torch.load_file("m.safetensors")
    assert {k: bits(v) for k, v in theirs.items()} == {k: bits(v) for k, v in state.items()}


def test_any_strides_and_byte_order_are_saved(zt):
    large = np.arange(700 * 301 * 3, dtype=np.int32).reshape(700, 301, 3)
    state = {
        "turned": large.transpose(2, 1, 0),
        "one row": large[None, ::-1, ::2],
        "big-endian": GRID.astype(">f8"),
        "repeated": np.broadcast_to(np.float16(3), (5, 7)),
        "bf16": GRID.astype(ml_dtypes.bfloat16).T,
        "scalar": np.int8(4),
    }
    zt.save(state, "m.safetensors")
    for name, theirs in safetensors.numpy.load_file("m.safetensors").items():
        assert theirs.dtype.name == state[name].dtype.name
        np.testing.assert_array_equal(theirs, state.pop(name))
    assert not state

    weight = torch.nn.Parameter(torch.from_numpy(large).bfloat16().permute(1, 0, 2))
    state = {"weight": weight, "conjugate": torch.tensor([1 + 2j]).conj(), "odd": weight[:1, 0, 0]}
    zt.save(state, "t.safetensors")
    torch.testing.assert_close(safetensors.torch.load_file("t.safetensors"), state, rtol=0, atol=0)


def test_saving_makes_no_second_copy(zt):
    turned = np.ones((4096, 4096), np.float32).T
    tracemalloc.start()
    zt.save({"a": turned}, "m.zt", no_sync=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < turned.nbytes / 4


@pytest.mark.parametrize(
    "value",
    [np.array(["a"]), torch.ones(2, device="meta"), torch.eye(2).to_sparse(), np.ma.masked_all(2)],
    ids=["text", "meta", "sparse", "masked"],
)
def test_what_has_no_bytes_to_save_is_refused_by_name(zt, value):
    with pytest.raises(zt.Error, match="'a'.*cannot be saved"):
        zt.save({"a": value}, "m.zt")
    assert not os.listdir()


def test_attributes_keep_their_values(zt):
    attributes = {"step": 2**64 - 1, "low": -(2**63), "rate": 1e-4, "on": True, "none": None}
    attributes |= {"text": "é\0", "raw": b"\xff", "nested": {"betas": [0.9, 0.95], "x": [1, "a"]}}
    zt.save({"a": GRID}, "m.safetensors", attributes=attributes | {"n": np.int32(3)})
    assert zt.open("m.safetensors").attributes == attributes | {"n": 3}
    loop = []
    loop.append(loop)
    with pytest.raises(zt.Error, match="depth"):
        zt.save({}, "n.zt", attributes={"loop": loop})


def test_arrays_are_private_views_that_outlive_the_file(zt):
    safetensors.numpy.save_file({"a": np.ones((512, 512), np.float32)}, "m.safetensors")
    before = sha256("m.safetensors")
    with zt.open("m.safetensors") as source:
        tensor = source["a"]
    first, second = tensor.numpy(), tensor.torch()
    assert Path("/proc/self/maps").read_text().count(os.path.abspath("m.safetensors")) >= 2
    torch.from_numpy(first).zero_()
    assert second.sum() == 512 * 512 and sha256("m.safetensors") == before

    safetensors.numpy.save_file({"a": np.zeros((512, 512), np.float32)}, "other")
    os.replace("other", "m.safetensors")
    del source
    gc.collect()
    assert tensor.numpy().all() and second.all()


def mappings_of(path):
    """For each mapping of the file, the bytes that were copied on a write."""
    entry = re.escape(os.path.abspath(path)) + r"\n.*?\nAnonymous: +(\d+) kB"
    return [int(n) << 10 for n in re.findall(entry, Path("/proc/self/smaps").read_text(), re.S)]


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_loaded_arrays_share_a_mapping_and_no_write(zt, framework):
    sizes = {"a": 3, "b": 1_000_003, "c": 1, "d": 1_000_001, "e": 5}
    state = {name: np.ones(size, np.float32) for name, size in sizes.items()}
    safetensors.numpy.save_file(state, "m.safetensors")
    before = sha256("m.safetensors")
    loaded, again = (zt.load("m.safetensors", framework) for _ in range(2))
    assert mappings_of("m.safetensors") in ([0], [0, 0])
    for value, name in enumerate(sizes):
        loaded[name][:] = value
    assert all((each == 1).all() for each in again.values()) and sha256("m.safetensors") == before

    del again, loaded["b"], loaded["d"]
    assert sum(mappings_of("m.safetensors")) < 1 << 20
    assert {name: each.tolist() for name, each in loaded.items()} == {
        "a": [0] * 3,
        "c": [2],
        "e": [4] * 5,
    }
    del loaded
    assert not mappings_of("m.safetensors")


def test_tensors_that_overlap_in_the_file_do_not_once_loaded(zt):
    base = torch.arange(4096.0)
    state = {"a": base, "tied": base, "inner": base[8:16], "last": base[4000:], "b": base + 1}
    torch.save(state, "m.pt")
    loaded = zt.load("m.pt", "torch")
    assert mappings_of("m.pt")
    for value, tensor in enumerate(loaded.values()):
        tensor += value
    expected = {name: state[name] + value for value, name in enumerate(loaded)}
    torch.testing.assert_close(loaded, expected)
    # Else torch.save would write the whole file for each.
    assert all(each.untyped_storage().nbytes() == each.nbytes for each in loaded.values())


def test_a_load_keeps_the_order_of_shards_with_mapped_and_computed_tensors(zt):
    state = {name: np.full((64, 64), i, np.float32) for i, name in enumerate("zbyaxc")}
    state |= {"count": np.arange(3), "empty": np.zeros(0, np.int8)}
    zt.save(state, "m/", to="safetensors", max_shard_size="40K")
    assert len(list(Path("m").glob("*.safetensors"))) > 1
    for options in ({}, {"cast": "f16"}, {"exclude": "y"}):
        loaded = zt.load("m", **options)
        assert list(loaded) == list(zt.open("m", **options))
        assert all(np.array_equal(each, state[name]) for name, each in loaded.items())


def test_bfloat16_loads_as_float32_without_ml_dtypes(zt):
    zt.save({"a": torch.ones(2).bfloat16(), "b": torch.ones(2).half()}, "m.safetensors")
    script = """
import sys, ztconvert
sys.modules["ml_dtypes"] = None
print(*(f"{k} {v.dtype} {v}" for k, v in sorted(ztconvert.load("m.safetensors").items())))
"""
    assert wheel_package.run(script) == "a float32 [1. 1.] b float16 [1. 1.]\n"


KEYS = [2, -1, slice(1, 3), slice(None, None, -2), slice(3, 1), (slice(1, None), 2), [3, 0, 0]]
KEYS += [(..., 1), (1, 2, 3), (), None, GRID[:, 0, 0] > 40, GRID > 7, ([0, 2], [1, 4])]


@pytest.mark.parametrize("flags", [[], ["--encode", "zstd-seekable"]], ids=["located", "encoded"])
def test_indexing_is_numpys(zt, flags):
    np.savez("m.npz", a=GRID)
    ok(*flags, "m.npz", "m.zt")
    tensor = zt.open("m.zt")["a"]
    for key in KEYS:
        np.testing.assert_array_equal(tensor[key], np.asarray(GRID[key]), strict=True)
    with pytest.raises(IndexError):
        tensor[4]


def test_a_slice_reads_only_its_rows(zt):
    rows = np.random.default_rng(0).random((2048, 2048), np.float32)
    zt.save({"a": rows}, "m.zt", encode="zstd-seekable")
    with open("m.zt", "r+b") as file:
        file.seek(os.path.getsize("m.zt") // 2)
        file.write(bytes(4096))
    tensor = zt.open("m.zt")["a"]
    np.testing.assert_array_equal(tensor[[0, 1, -1]], rows[[0, 1, -1]])
    with pytest.raises(zt.Error) as caught:
        tensor.numpy()
    assert caught.value.kind == "Malformed" and caught.value.tensor == "a"


def test_a_quantized_tensor_gives_ggufs_values(zt):
    path = models.get("real-q4_k_m.gguf")
    theirs = next(t for t in gguf.GGUFReader(path).tensors if "ffn_down" in t.name)
    expected = gguf.dequantize(theirs.data, theirs.tensor_type)
    with zt.open(path) as source:
        tensor = source[theirs.name]
        assert source.hyperparameters["n_layers"] == 30 and tensor.dtype is None
    np.testing.assert_array_equal(tensor.dequantize(), expected)
    np.testing.assert_array_equal(tensor[100:103, 5:], expected[100:103, 5:])
    assert tensor.parts["data"].bytes().tobytes() == theirs.data.tobytes()
    with pytest.raises(zt.Error, match="dequantize='f32'"):
        zt.load(path)
    loaded = zt.load(path, "torch", include=[theirs.name], dequantize="bf16")
    assert bits(loaded[theirs.name]) == bits(torch.from_numpy(expected).bfloat16())

    zt.save({"again": tensor}, "m.gguf")
    assert gguf.GGUFReader("m.gguf").tensors[0].data.tobytes() == theirs.data.tobytes()


def test_the_values_of_fp8_have_its_scales_and_the_elements_do_not(zt):
    codes = torch.arange(8.0).reshape(2, 4).to(torch.float8_e4m3fn)
    state = {"a.weight": codes, "a.weight_scale": torch.tensor([[2.0], [0.5]])}
    safetensors.torch.save_file(state, "m.safetensors")
    tensor = zt.open("m.safetensors")["a.weight"]
    assert bits(tensor.torch()) == bits(codes)
    np.testing.assert_array_equal(tensor.dequantize(), codes.float() * state["a.weight_scale"])


def test_a_folder_has_its_attachments(zt):
    with zt.open(models.hub_folder()) as source:
        assert source.format == "safetensors"
        config = source.attachments["config.json"]
    assert config == (models.hub_folder() / "config.json").read_bytes()


@pytest.mark.parametrize("framework", ["pt", "np"])
def test_safe_open_answers_as_safetensors_does(zt, framework):
    state = {"b": GRID.astype(ml_dtypes.bfloat16), "a": GRID}
    safetensors.numpy.save_file(state, "m.safetensors", {"note": "text"})
    ok("--encode", "planes", "m.safetensors", "m.zt")
    same = torch.equal if framework == "pt" else np.array_equal
    with safetensors.safe_open("m.safetensors", framework) as theirs:
        for path in ("m.safetensors", "m.zt"):
            with zt.safe_open(path, framework) as ours:
                assert (ours.keys(), ours.metadata()) == (theirs.keys(), theirs.metadata())
                for name in state:
                    a, b = ours.get_slice(name), theirs.get_slice(name)
                    assert (a.get_shape(), a.get_dtype()) == (b.get_shape(), b.get_dtype())
                    assert same(a[1:3, 2:4], b[1:3, 2:4]) and a[1:3].dtype == b[1:3].dtype
                    assert same(ours.get_tensor(name), theirs.get_tensor(name))


def test_the_commands_give_the_commands_results(zt):
    zt.save({"a": np.ones((8, 64), np.float32) / 3}, "m.gguf", attributes={"n": 1})
    result = zt.convert("m.gguf", Path("a.gguf"), quantize={"a": "q8_0"}, set={"n": 2, "l": ["x"]})
    theirs = report("--quantize", "a=q8_0", "--set", "n=2", "--set", 'l=["x"]', "m.gguf", "b.gguf")
    assert sha256("a.gguf") == sha256("b.gguf")
    assert list(result._asdict()) == list(theirs) and result.files[0].path == "a.gguf"
    assert zt.verify("a.gguf")._asdict() == report("verify", "a.gguf")
    assert zt.content_id("a.gguf") == report("id", "a.gguf")["id"]
    assert not zt.diff("a.gguf", "b.gguf") and not zt.diff("m.gguf", "a.gguf").equal
    assert zt.diff("m.gguf", "a.gguf", summary=True).bits_per_weight == 8.5

    zt.convert("a.gguf", in_place=True, set={"n": 5})
    assert zt.open("a.gguf").attributes["n"] == 5
    with pytest.warns(zt.Warning, match="nothing to do"):
        zt.convert("m.gguf", "c.gguf", dequantize="f16")


def test_each_gives_a_report_for_each_recipe(zt):
    source = models.get("real-bf16.gguf")
    reports = zt.convert(source, "m-{}.gguf", each=["q8_0", "q4_0"], dry_run=True)
    assert [each.files[0].path for each in reports] == ["m-q8_0.gguf", "m-q4_0.gguf"]


def test_every_flag_is_a_typed_keyword(zt):
    keywords = zt._keywords
    for command, typed in [
        ("convert", {*keywords.ConvertOptions.__annotations__, "each"}),
        ("verify", {*keywords.VerifyOptions.__annotations__}),
        ("diff", {*keywords.DiffOptions.__annotations__, "summary"}),
    ]:
        assert set(keywords.keywords_of(command)) == typed


def test_errors_name_keywords_and_survive_pickling(zt):
    zt.save({"a": GRID}, "m.zt")
    for call, kind, words in [
        (lambda: zt.open("absent"), FileNotFoundError, "absent"),
        (lambda: zt.open("m.zt")["b"], KeyError, "'b'"),
        (lambda: zt.save({}, "m.zt"), zt.Error, "force=True"),
        (lambda: zt.load("m.zt", threads=0), zt.Error, "threads takes"),
        (lambda: zt.load("m.zt", limit={"rank": 1}), zt.Error, "limit={'rank'"),
        (lambda: zt.convert("m.zt", "n.zt", max_shard_size="x"), zt.Error, "max_shard_size"),
    ]:
        with pytest.raises(kind, match=re.escape(words)) as caught:
            call()
        again = pickle.loads(pickle.dumps(caught.value))
        assert isinstance(again, zt.Error) and "--" not in str(again)
        assert (str(again), again.kind) == (str(caught.value), caught.value.kind)
    with pytest.raises(TypeError, match="forse"):
        zt.convert("m.zt", "n.zt", forse=True)
    with pytest.raises(TypeError, match="True or False"):
        zt.convert("m.zt", "n.zt", force="no")


@pytest.mark.parametrize("options", [{}, {"include": "a"}], ids=["plain", "edited"])
def test_opening_issues_its_warnings(zt, options):
    safetensors.numpy.save_file({"a": GRID}, "m.safetensors")
    with open("m.safetensors", "ab") as file:
        file.write(b"spare")
    with pytest.warns(zt.Warning, match="5 spare bytes"):
        zt.open("m.safetensors", **options)


def test_ctrl_c_and_a_failing_callback_leave_no_output(zt):
    source, seen = models.get("real-bf16.gguf"), []

    def interrupt(done, total):
        seen.append(done < total)
        if len(seen) == 1:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        zt.convert(source, "m.gguf", quantize="q4_k_m", progress=interrupt)
    assert all(seen)
    with pytest.raises(ZeroDivisionError):
        zt.save({"a": GRID}, "m.zt", progress=lambda done, total: 1 / (total - done))
    assert not os.listdir()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", ["m.zt", "repo", "m.h5"])
def test_a_source_serves_threads_and_forked_workers(zt, name):
    state = {f"t{i}": np.full((300, 300), i, np.float32) for i in range(24)}
    with h5py.File("m.h5", "w") as file:
        for key, values in state.items():
            file.create_dataset("f" + key, data=values, fletcher32=True)
    ok("--encode", "zstd-seekable", "m.h5", "m.zt")
    ok("--to", "icechunk", "m.h5", "repo")
    source = zt.open(name)

    def check():
        with ThreadPoolExecutor(4) as pool:
            values = pool.map(lambda key: source["f" + key].numpy(), state)
            assert all(map(np.array_equal, values, state.values()))

    source["ft0"].numpy()
    workers = [multiprocessing.get_context("fork").Process(target=check) for _ in range(2)]
    for worker in workers:
        worker.start()
    check()
    for worker in workers:
        worker.join(60)
        worker.kill()
    assert [worker.exitcode for worker in workers] == [0, 0]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_remote_source_serves_a_fork_over_connections_of_its_own(zt, monkeypatch):
    def handler(x):
        ports[x.client_address[1]].add(forked.is_set())
        if x.headers["Range"].startswith(f"bytes={held}-") and not forked.is_set():
            stalled.set()
            done.wait(60)
        x.serve()

    def check():
        assert all(np.array_equal(source[key].numpy(), state[key]) for key in state)

    web.isolate(monkeypatch, Path.cwd())
    state = {f"t{i}": np.full(1 << 18, i, np.float32) for i in range(4)}
    zt.save(state, "m.safetensors")
    ports, held = defaultdict(set), os.path.getsize("m.safetensors") - (1 << 20)
    stalled, forked, done = threading.Event(), threading.Event(), threading.Event()
    with web.serving() as server, ThreadPoolExecutor(1) as pool:
        server.files["/m.safetensors"], server.handler = Path("m.safetensors").read_bytes(), handler
        source = zt.open(f"{server.url}/m.safetensors")
        waiting = pool.submit(source["t3"].numpy)
        assert stalled.wait(60)
        source["t0"].numpy()  # leaves an idle connection
        forked.set()
        worker = multiprocessing.get_context("fork").Process(target=check)
        worker.start()
        worker.join(30)
        worker.kill()
        done.set()
        assert worker.exitcode == 0 and np.array_equal(waiting.result(), state["t3"])
        assert {True} in ports.values() and {False, True} not in ports.values()
        check()


@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
def test_it_lives_beside_other_copies_of_protobuf_and_hdf5(first):
    ours = "import ztconvert; ztconvert.convert(sys.argv[1], 'm.gguf', dry_run=True)"
    theirs = "import torch, onnx, h5py, ray"
    script = f"""
import sys
{ours if first else theirs}
{theirs if first else ours}
with h5py.File("m.h5", "w") as file:
    file["a"] = [1.0, 2.0]
tensor = onnx.numpy_helper.from_array(ztconvert.load("m.h5")["a"], "a")
onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], [tensor])), "m.onnx")
print(ztconvert.load("m.onnx", "torch")["a"].tolist())
"""
    assert wheel_package.run(script, models.hub_folder()) == "[1.0, 2.0]\n"


def test_plugins_may_be_added_between_the_import_and_the_first_call():
    Path("m.unknown").write_text("text")
    for folder in ("site", "on-path", "staged/acme", "staged/acme-1.dist-info"):
        Path(folder).mkdir(parents=True)
    Path("staged/acme-1.dist-info/entry_points.txt").write_text("[ztconvert.plugins]\na = acme\n")
    Path("staged/acme/vendors.so").write_text("junk")
    Path("on-path/users.so").write_text("junk")
    script = """
import os, sys
sys.path += ["site", None, b"bytes"]
import ztconvert
os.environ["ZT_PLUGIN_PATH"] = "on-path"
for name in os.listdir("staged"):
    os.rename(f"staged/{name}", f"site/{name}")
try:
    ztconvert.open("m.unknown", from_="unknown")
except ztconvert.Error as error:
    print(error)
"""
    message = wheel_package.run(script)
    assert "vendors.so was rejected" in message and "users.so was rejected" in message


def test_the_import_runs_no_plugin_of_the_users_and_starts_no_thread():
    Path("on-path").mkdir()
    Path("crash.c").write_text("""
        void zt_plugin_entry(void) {}
        __attribute__((constructor)) static void crash(void) { __builtin_trap(); }""")
    peer("cc", "-shared", "-fPIC", "crash.c", "-o", "on-path/crash.so")
    script = """
import os, numpy
before = os.listdir("/proc/self/task")
import ztconvert
assert os.listdir("/proc/self/task") == before
"""
    wheel_package.run(script, env={"ZT_PLUGIN_PATH": "on-path"})


def test_a_broken_installed_plugin_fails_only_what_needs_it(zt):
    zt.save({"a": GRID}, "m.gguf")
    zt.save({"a": GRID}, "m.safetensors")
    shutil.copytree(wheel_package.site(), "site")
    Path("site/ztconvert/lib/ztconvert/plugins/safetensors.so").write_text("junk")
    script = """
import ztconvert
assert ztconvert.load("m.gguf")["a"].any()
try:
    ztconvert.load("m.safetensors")
except ztconvert.Error as error:
    print(error)
"""
    assert "safetensors.so was rejected" in wheel_package.run(script, env={"PYTHONPATH": "site"})


def test_every_public_name_is_listed_and_found_in_a_fresh_process():
    script = """
import ztconvert
assert set(ztconvert.__all__) <= set(dir(ztconvert)) and not hasattr(ztconvert, "record")
from ztconvert import *
print(*(f.__module__ for f in (convert, save, safe_open, Diff)))
"""
    modules = [f"ztconvert._{name}" for name in ("commands", "save", "safe_open", "reports")]
    assert wheel_package.run(script).split() == modules
