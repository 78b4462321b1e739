"""The types of dense tensors, by their names in each library."""

import sys
from functools import cache
from typing import Any, NamedTuple

import numpy as np


class Type(NamedTuple):
    name: str
    storage: str
    bits: int
    array: str  # in NumPy or ml_dtypes, and in PyTorch
    dlpack: int
    safetensors: str

    @property
    def carrier(self) -> np.dtype[Any]:
        """A type of the same width that NumPy itself has."""
        return np.dtype(self.array) if self.dlpack in _IN_NUMPY else _UNSIGNED[self.bits]


_INT, _UINT, _FLOAT, _BFLOAT, _COMPLEX, _BOOL = 0, 1, 2, 4, 5, 6
_IN_NUMPY = {_INT, _UINT, _FLOAT, _COMPLEX, _BOOL}
_WIDTHS = (8, 16, 32, 64)
_UNSIGNED = {n: np.dtype(f"uint{n}") for n in _WIDTHS}
_ALL = [
    *(Type(f"i{n}", f"i{n}", n, f"int{n}", _INT, f"I{n}") for n in _WIDTHS),
    *(Type(f"u{n}", f"u{n}", n, f"uint{n}", _UINT, f"U{n}") for n in _WIDTHS),
    *(Type(f"f{n}", f"f{n}", n, f"float{n}", _FLOAT, f"F{n}") for n in _WIDTHS[1:]),
    Type("bf16", "bf16", 16, "bfloat16", _BFLOAT, "BF16"),
    Type("bool", "u8", 8, "bool", _BOOL, "BOOL"),
    Type("complex64", "f32", 64, "complex64", _COMPLEX, "C64"),
    Type("complex128", "f64", 128, "complex128", _COMPLEX, "C128"),
    Type("f8_e4m3fn", "u8", 8, "float8_e4m3fn", 10, "F8_E4M3"),
    Type("f8_e4m3fnuz", "u8", 8, "float8_e4m3fnuz", 11, "F8_E4M3FNUZ"),
    Type("f8_e5m2", "u8", 8, "float8_e5m2", 12, "F8_E5M2"),
    Type("f8_e5m2fnuz", "u8", 8, "float8_e5m2fnuz", 13, "F8_E5M2FNUZ"),
    Type("f8_e8m0", "u8", 8, "float8_e8m0fnu", 14, "F8_E8M0"),
]
BY_NAME = {type.name: type for type in _ALL}
BY_ARRAY_NAME = {type.array: type for type in _ALL}


@cache
def numpy_type(type: Type) -> np.dtype[Any] | None:
    """None for bfloat16 and FP8 where ml_dtypes is not installed."""
    if type.dlpack in _IN_NUMPY:
        return type.carrier
    try:
        import ml_dtypes
    except ImportError:
        return None
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, type.array))
    return dtype


def is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)
