"""The kernels of our ggml plugin in this process, through its C interface."""

import ctypes as c
import itertools
import shutil
import tempfile
from functools import cache

import numpy as np
from command import BINARY
from craft import GGML_TYPES
from ggml import IDS

PATH = BINARY.parent.parent / "lib/ztconvert/plugins/ggml.so"
# Highway's bits for the targets that the plugin is compiled for. It has one of the last two.
TARGETS = {"AVX3": 1 << 8, "AVX2": 1 << 9, "NEON": 1 << 28, "portable": 1 << 61 | 1 << 62}

Kernel = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_void_p, c.c_size_t, c.c_void_p)
WeightedKernel = c.CFUNCTYPE(c.c_void_p, *[c.c_void_p] * 3, c.c_size_t, c.c_void_p)
RowKernel = c.CFUNCTYPE(c.c_void_p, *[c.c_void_p] * 3, c.c_size_t, c.c_size_t, c.c_void_p)


class Layout(c.Structure):
    """The start of zt_layout."""

    _fields_ = (
        ("size", c.c_size_t),
        ("self", c.c_void_p),
        ("id", c.c_char_p),
        ("descriptor_to_check_data", c.c_void_p * 4),
        ("quantize_blocks", Kernel),
        ("dequantize_blocks", Kernel),
        ("plan_and_dequantize", c.c_void_p * 2),
        ("quantize_blocks_weighted", WeightedKernel),
        ("quantize_rows_weighted", RowKernel),
    )


class Plugin(c.Structure):
    """The start of zt_plugin."""

    _fields_ = (("size_to_sinks", c.c_void_p * 7), ("layouts", c.POINTER(c.POINTER(Layout))))


class Host(c.Structure):
    """The start of zt_host."""

    _fields_ = (("size", c.c_size_t), ("abi_major", c.c_uint32), ("services", c.c_void_p * 6))


HOST = Host(c.sizeof(Host), 1)  # The kernels call no service.


def layouts(path: object = PATH) -> dict[str, Layout]:
    """By ggml's type name."""
    entry = c.CDLL(str(path)).zt_plugin_entry
    entry.restype = c.POINTER(Plugin)
    plugin = entry(c.byref(HOST)).contents
    listed = (pointer.contents for pointer in itertools.takewhile(bool, plugin.layouts))
    return {each.id.decode().removeprefix("gguf.").removesuffix("/1"): each for each in listed}


@cache
def layouts_by_target() -> dict[str, dict[str, Layout]]:
    """For each target that this machine runs. A plugin chooses once, so each gets a copy."""
    highway = c.CDLL(str(PATH))  # Names are sought in the libraries that it needs, too.
    supported = c.CFUNCTYPE(c.c_int64)(("_ZN3hwy16SupportedTargetsEv", highway))()
    restrict = c.CFUNCTYPE(None, c.c_int64)(("_ZN3hwy26SetSupportedTargetsForTestEl", highway))
    chosen = c.CFUNCTYPE(c.POINTER(c.c_int64))(("_ZN3hwy15GetChosenTargetEv", highway))()
    found, choices = {}, set()
    with tempfile.TemporaryDirectory() as folder:
        for name, bits in TARGETS.items():
            if supported & bits:
                restrict(bits)
                found[name] = layouts(shutil.copy(PATH, f"{folder}/{name}.so"))
                choices.add(chosen[0])
    restrict(0)
    assert "portable" in found and len(choices) == len(found)
    return found


def quantize(
    target: str, name: str, values: np.ndarray, importance: np.ndarray | None = None
) -> bytes:
    """As ggml.quantize."""
    layout, (_, elements, size) = layouts_by_target()[target][name], GGML_TYPES[IDS[name]]
    count = values.size // elements
    out = np.empty(count * size, np.uint8)
    parts = (c.c_void_p * 1)(out.ctypes.data)
    weights = np.tile(importance, len(values)) if importance is not None else None
    start = layout.self, values.ctypes.data
    if weights is not None and layout.quantize_rows_weighted:
        error = layout.quantize_rows_weighted(*start, weights.ctypes.data, *values.shape, parts)
    elif weights is not None and layout.quantize_blocks_weighted:
        error = layout.quantize_blocks_weighted(*start, weights.ctypes.data, count, parts)
    else:
        error = layout.quantize_blocks(*start, count, parts)
    assert not error
    return out.tobytes()
