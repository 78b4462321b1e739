"""The ggml block types, bit for bit against libggml-base."""

import runpy

import craft
import ggml
import ggml_plugin
import gguf
import models
import numpy as np
import pytest
from command import ROOT, cat, ok, refused, tensors
from safetensors.numpy import load_file, save_file

DECODED = [n for n, size, _ in craft.GGML_TYPES.values() if size > 1 and n not in ggml.NOT_DECODED]
NEED_IMPORTANCE = ("iq1_s", "iq2_xxs", "iq2_xs")
GRIDS = (*NEED_IMPORTANCE, "iq1_m", "iq2_s", "iq3_xxs", "iq3_s")


def assert_same_floats(found, expected):
    """Any NaN equals any NaN."""
    found, expected = (
        np.where(np.isnan(x), np.float32("nan"), x).ravel() for x in (found, expected)
    )
    np.testing.assert_array_equal(found.view("u4"), expected.view("u4"))


@pytest.fixture(scope="module")
def weights():
    """Matrices by what they put an encoder through."""
    real = cat(models.get("real-bf16.gguf"), "blk.3.ffn_down.weight", "--as", "f32")
    real = np.frombuffer(real, np.float32).reshape(-1, 768)[:151]
    draw = np.random.default_rng(0)
    some = real[:8]
    powers = 2.0 ** np.arange(-149, 128)[:, None]
    unit = draw.uniform(-1, 1, (len(powers), 256))
    just_below = 1 - np.arange(8).repeat(32) ** 2 * 2.0**-24
    matrices = {
        "real": real,
        "zero": np.copysign(0, some),
        "constant": np.repeat(some[:, :24], 32, axis=1),
        "positive": abs(some),
        "negative": -abs(some),
        "far from zero": some * 1e-5 + [[1], [-1]] * 4,
        "outliers": some * np.where(draw.random(some.shape) < 0.01, 500, 1),
        "sparse": some * (draw.random(some.shape) < 0.05),
        "ties": draw.integers(-254, 255, some.shape) / 2,
        "unequal groups": some * np.repeat(2.0 ** draw.integers(-60, 1, (8, 48)), 16, axis=1),
        "tiny to huge": unit * powers,
        "just below powers of two": np.where(np.arange(256) % 32, unit, just_below) * powers,
    }
    return {name: np.ascontiguousarray(values, np.float32) for name, values in matrices.items()}


def assert_blocks_equal_ggmls(name, weights, importance=None):
    """Through the command, and on every Highway target."""
    if name in GRIDS:  # whose encoders abort on greater values
        weights = {kind: rows[abs(rows).max(axis=1) < 2**30] for kind, rows in weights.items()}
    save_file(weights, "m.safetensors")
    options = ["--allow-loss", "range"]
    if importance:
        entries = {kind: (columns.tobytes(), [1]) for kind, columns in importance.items()}
        options += ["--imatrix", craft.imatrix("i.gguf", entries)]
    ok("--quantize", f"*={name}", *options, "m.safetensors", "m.gguf")
    found = {tensor.name: tensor for tensor in gguf.GGUFReader("m.gguf").tensors}
    for kind, values in weights.items():
        assert found[kind].tensor_type == ggml.IDS[name]
        columns = importance and importance[kind]
        expected = ggml.quantize(name, values, columns)
        np.testing.assert_array_equal(found[kind].data.ravel(), np.frombuffer(expected, "u1"), kind)
        for target in ggml_plugin.layouts_by_target():
            same = ggml_plugin.quantize(target, name, values, columns) == expected
            assert same, f"{kind} rows on {target}"


@pytest.mark.parametrize("name", [name for name in DECODED if name not in NEED_IMPORTANCE])
def test_quantized_blocks_equal_ggmls(name, weights):
    assert_blocks_equal_ggmls(name, weights)


@pytest.mark.parametrize("name", DECODED)
def test_weighted_blocks_equal_ggmls(name, weights):
    draw = np.random.default_rng(1)
    columns = draw.lognormal(0, 2, 768).astype(np.float32) * (draw.random(768) < 0.9)
    columns[64:96] = 0
    importance = {kind: columns[: rows.shape[1]] for kind, rows in weights.items()}
    assert_blocks_equal_ggmls(name, weights, importance)


@pytest.mark.parametrize("name", NEED_IMPORTANCE)
def test_a_type_that_needs_importance_is_refused_by_a_dry_run(name, weights):
    save_file({"culprit": weights["real"]}, "m.safetensors")
    error = refused("--dry-run", "--quantize", f"*={name}", "m.safetensors", "m.zt")
    assert all(word in error["message"] for word in (name, "culprit", "--imatrix"))


def test_weights_too_small_for_the_scales_of_nvfp4_are_refused():
    small = np.random.default_rng(0).normal(0, 1e-3, (64, 256)).astype(np.float32)
    assert np.mean(ggml.dequantize("nvfp4", ggml.quantize("nvfp4", small)) == 0) > 0.5
    save_file({"w": small}, "m.safetensors")
    error = refused("--quantize", "*=nvfp4", "m.safetensors", "m.zt")
    assert "--allow-loss range" in error["message"]


@pytest.mark.parametrize("name", DECODED)
def test_random_blocks_decode_as_in_ggml(name):
    # Enough to meet every point of the largest grid.
    tensor = craft.blocks("t", ggml.IDS[name], 341, 768)
    found = cat(craft.gguf("m.gguf", [tensor]), "t", "--as", "f32")
    assert_same_floats(np.frombuffer(found, np.float32), ggml.dequantize(name, tensor[3]))


def test_a_real_model_decodes_as_in_ggml():
    source = models.get("real-q4_k_m.gguf")
    ok("--include", "blk.[2-3].*", "--dequantize", "f32", source, "m.safetensors")
    found, listed = load_file("m.safetensors"), tensors(source)
    types = {n: listed[n]["layout"][len("gguf.") : -len("/1")] for n in found if found[n].ndim > 1}
    assert set(types.values()) == {"q4_k", "q6_k", "q5_0", "q8_0"}
    for name, kind in types.items():
        assert_same_floats(found[name], ggml.dequantize(kind, cat(source, name)))


@pytest.mark.parametrize(
    "script", ["plugins/profiles/ggml/recover_codebooks.py", "tests/plugins/ggml/known_answers.py"]
)
def test_generated_headers_are_what_ggml_gives(script, capsys):
    header = (ROOT / script.replace("recover_", "")).with_suffix(".hpp")
    library = models.LLAMA / "lib/libggml-base.so"
    # In this process, where ggml has built its slow tables already.
    runpy.run_path(str(ROOT / script))["main"](str(library))
    assert capsys.readouterr().out == header.read_text()
