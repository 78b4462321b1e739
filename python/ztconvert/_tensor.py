"""A tensor of an open source."""

import math
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import make_error
from ._types import BY_NAME, Type, numpy_type

if TYPE_CHECKING:
    import torch

_DLPACK_CPU = 1


class Part:
    """One run of a tensor's bytes, such as its codes or its scales."""

    name: str
    dtype: str
    """The storage type."""
    type: str | None
    """The logical type, such as `f8_e4m3fn`."""
    nbytes: int
    digest: str | None

    def __init__(self, tensor: _native.Tensor, index: int, fields: tuple[str, str, str, int, str]):
        self._tensor, self._index = tensor, index
        self.name, self.dtype, type, self.nbytes, digest = fields
        self.type, self.digest = type or None, digest or None

    def bytes(self) -> NDArray[np.uint8]:
        """The decoded bytes: a private view of the file where that can be, and else a copy."""
        if (view := self._tensor.map(self._index)) is not None:
            return np.ndarray(self.nbytes, np.uint8, view)
        data = np.empty(self.nbytes, np.uint8)
        self._tensor.read_bytes(self._index, 0, data)
        return data

    def __repr__(self) -> str:
        return f"<ztconvert.Part {self.name!r}: {self.nbytes} bytes of {self.type or self.dtype}>"


class Tensor:
    """Nothing is read until it is asked for. It and its arrays stay valid when the source closes.

    Each array is the caller's own: writing to it changes neither the file nor another array.
    """

    name: str
    shape: tuple[int, ...]
    layout: str
    """`dense`, or a quantized or sparse layout such as `gguf.q4_k/1`."""
    dtype: str | None
    """The elements' type, such as `bf16`. None unless the tensor is dense."""
    attributes: dict[str, Any]
    parts: dict[str, Part]

    def __init__(self, native: _native.Tensor, path: str):
        self._native, self._path = native, path
        self.name, self.shape, self.layout, attributes, parts = native.describe()
        self.attributes = attributes or {}
        self.parts = {fields[0]: Part(native, index, fields) for index, fields in enumerate(parts)}
        data = self.parts.get("data") if self.layout == "dense" else None
        self.dtype = (data.type or data.dtype) if data else None
        self._type = BY_NAME.get(self.dtype or "")

    def numpy(self) -> NDArray[Any]:
        """With no copy where the file allows. NumPy has bfloat16 and FP8 only with the package
        ml_dtypes; without it they come as the same values in float32."""
        dtype = numpy_type(self._array_type())
        if dtype is None:
            return self._values()
        return self.parts["data"].bytes().view(dtype).reshape(self.shape)

    def torch(self) -> "torch.Tensor":
        """With no copy where the file allows."""
        type = self._array_type()
        return to_torch(self.parts["data"].bytes(), type, self.shape)

    def dequantize(self) -> NDArray[np.float32]:
        """The values as float32, of any layout and type that has them. Scales that lie in
        side tensors are applied, as in an FP8 checkpoint, and packed codes get their true shape."""
        return Tensor(self._native.lifted(), self._path)._values()

    def __getitem__(self, key: Any) -> NDArray[Any]:
        """Indexes as NumPy does, and reads only the rows that the first index names.
        A quantized tensor gives float32."""
        dtype = numpy_type(self._type) if self._type else None
        return self._index_values(key) if dtype is None else self._index_elements(key, dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a tensor with no dimensions")
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> object:
        type = self._array_type()
        data = self.parts["data"].bytes()
        # Each export is private already, which is all that a copy promises.
        options.pop("copy", None)
        return _native.as_dlpack(data, self.shape, type.dlpack, type.bits, 1).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU, 0

    def __repr__(self) -> str:
        return (
            f"<ztconvert.Tensor {self.name!r}: {list(self.shape)} of {self.dtype or self.layout}>"
        )

    def _values(self) -> NDArray[np.float32]:
        values = np.empty(self.shape, np.float32)
        self._native.read_values(0, values)
        return values

    def _array_type(self) -> Type:
        if self._type is None:
            # This raises the cause if the tensor is unreadable.
            self._native.read_values(0, np.empty(0, np.float32))
            raise make_error(
                "Unsupported",
                f"{self._path}: tensor {self.name!r}: no array holds {self.dtype or self.layout};"
                " its dequantize() gives the values",
                path=self._path,
                tensor=self.name,
                remedies=[("dequantize", "f32")],
            )
        return self._type

    def _index_elements(self, key: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
        if (view := self._native.map(0)) is not None:
            return np.asarray(np.ndarray(self.shape, dtype, view)[key])
        row_bytes = math.prod(self.shape[1:]) * dtype.itemsize

        def read(first: int, out: NDArray[Any]) -> None:
            self._native.read_bytes(0, first * row_bytes, out.reshape(-1).view(np.uint8))

        return _index(self.shape, key, dtype, read)

    def _index_values(self, key: Any) -> NDArray[Any]:
        if len(self.shape) < 2:
            return np.asarray(self._values()[key])
        rows = math.prod(self.shape[1:-1])

        def read(first: int, out: NDArray[Any]) -> None:
            self._native.read_values(first * rows, out)

        return _index(self.shape, key, np.dtype(np.float32), read)


def _index(
    shape: tuple[int, ...],
    key: Any,
    dtype: np.dtype[Any],
    read: Callable[[int, NDArray[Any]], None],
) -> NDArray[Any]:
    """`read` fills an array from a position along the first dimension."""
    head, *rest = (key or (...,)) if isinstance(key, tuple) else (key,)
    if not shape or head is None or head is ... or (np.ndim(head) != 1 and _is_mask(head)):
        whole = np.empty(shape, dtype)
        read(0, whole)
        return np.asarray(whole[key])

    within: Any
    if isinstance(head, slice):
        wanted = np.arange(*head.indices(shape[0]))
        rows, within = np.sort(wanted), slice(None, None, -1 if (head.step or 1) < 0 else 1)
    else:
        wanted = np.arange(shape[0])[head]
        rows = np.unique(wanted)
        within = np.searchsorted(rows, wanted)
    out = np.empty((len(rows), *shape[1:]), dtype)
    starts = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1).tolist()] if len(rows) else []
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=False):
        read(int(rows[start]), out[start:end])
    return np.asarray(out[(within, *rest)])


def _is_mask(index: Any) -> bool:
    return not isinstance(index, slice) and np.asarray(index).dtype == np.bool_


def to_torch(array: NDArray[Any], type: Type, shape: tuple[int, ...]) -> "torch.Tensor":
    import torch

    dtype = getattr(torch, type.array)
    if array.size == 0:
        return torch.empty(shape, dtype=dtype, device="cpu")
    return torch.from_numpy(array.reshape(-1).view(np.uint8)).view(dtype).reshape(shape)


@cache
def _numpy_type_named(name: str) -> np.dtype[Any] | None:
    return numpy_type(BY_NAME[name]) if name in BY_NAME else None


def array_over(type_name: str, shape: tuple[int, ...], view: _native.View) -> NDArray[Any] | None:
    """What Tensor.numpy() gives, or None if that needs a copy."""
    dtype = _numpy_type_named(type_name)
    return None if dtype is None else np.ndarray(shape, dtype, view)


def torch_over(type_name: str, shape: tuple[int, ...], view: _native.View) -> "torch.Tensor | None":
    """What Tensor.torch() gives, or None if that needs a copy."""
    import torch

    if (type := BY_NAME.get(type_name)) is None:
        return None
    return torch.from_numpy(np.ndarray(shape, type.carrier, view)).view(getattr(torch, type.array))
