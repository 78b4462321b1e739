"""--cast against NumPy and ml_dtypes."""

import re

import craft
import ml_dtypes
import numpy as np
import pytest
from command import cat, report

TYPES = {
    "f64": ("F64", np.float64),
    "f32": ("F32", np.float32),
    "f16": ("F16", np.float16),
    "bf16": ("BF16", ml_dtypes.bfloat16),
    "f8_e4m3fn": ("F8_E4M3", ml_dtypes.float8_e4m3fn),
    "f8_e5m2": ("F8_E5M2", ml_dtypes.float8_e5m2),
    "f8_e4m3fnuz": ("F8_E4M3FNUZ", ml_dtypes.float8_e4m3fnuz),
    "f8_e5m2fnuz": ("F8_E5M2FNUZ", ml_dtypes.float8_e5m2fnuz),
    "f8_e8m0": ("F8_E8M0", ml_dtypes.float8_e8m0fnu),
}


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def samples(dtype):
    """Every code of a narrow type. For f32, every bf16 with each tail that rounding turns on."""
    size = np.dtype(dtype).itemsize
    if size <= 2:
        return np.arange(256**size, dtype=f"u{size}").view(dtype)
    tails = np.uint32([0, 1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
    return ((np.arange(65536, dtype=np.uint32) << 16)[:, None] | tails).ravel().view(np.float32)


def assert_same_bits(data, expected):
    """Any NaN equals any NaN."""
    found, bits = np.frombuffer(data, expected.dtype), f"u{expected.itemsize}"
    nan = np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(found), nan)
    np.testing.assert_array_equal(found.view(bits)[~nan], expected.view(bits)[~nan])


def check_cast(target, sources):
    """Casts a file with a tensor for each named type, and checks its bits and its losses."""
    entries = [(name, TYPES[name][0], v.shape, v.tobytes()) for name, v in sources.items()]
    source = craft.safetensors("m.safetensors", entries)
    losses = report("--cast", target, "--allow-loss", "range", source, "m.zt")["losses"]
    found = (re.match(r"(\d+) finite values of tensor '(\w+)'", loss["what"]) for loss in losses)
    counts = {match[2]: match[1] for match in found if match}
    for name, values in sources.items():
        exact = values if name == "f64" else values.astype(np.float32)
        expected = exact.astype(TYPES[target][1])
        assert_same_bits(cat("m.zt", name), expected)
        assert int(counts.get(name, 0)) == np.sum(np.isfinite(exact) & ~np.isfinite(expected))


@pytest.mark.parametrize("target", TYPES)
def test_every_type_casts_to(target):
    check_cast(target, {name: samples(TYPES[name][1]) for name in TYPES if name != "f64"})


@pytest.mark.parametrize("target", ["f32", "f16"])
def test_doubles_are_rounded_once(target):
    """NumPy rounds a double straight to these two. ml_dtypes goes by way of f32."""
    near = samples(np.float32).astype(np.float64)
    noise = np.frombuffer(craft.noise(80_000), np.float64)
    check_cast(target, {"f64": np.concatenate([near * (1 + 2**-40), near * (1 - 2**-24), noise])})
