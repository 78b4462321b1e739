"""Saving arrays as a checkpoint."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import make_error
from ._keywords import Path, WriteOptions, command_line
from ._plugins import plugin_folders
from ._reports import ConvertReport, Progress
from ._tensor import Tensor
from ._types import BY_ARRAY_NAME, Type, is_torch


def _blocks(array: Any, start: int, stop: int) -> Iterator[Any]:
    """Views that together hold those elements, in row-major order."""
    if array.ndim <= 1:
        yield array.reshape(-1)[start:stop]
        return
    row = math.prod(array.shape[1:])
    while start < stop:
        index, within = divmod(start, row)
        if within == 0 and stop - start >= row:
            end = stop // row * row
            yield array[index : stop // row]
        else:
            end = min(stop, (index + 1) * row)
            yield from _blocks(array[index], within, end - index * row)
        start = end


def _packed(array: Any) -> NDArray[np.uint8]:
    """The elements as little-endian bytes in row-major order: a view, if they are so already."""
    if not is_torch(array):
        little = array.dtype.newbyteorder("<") if array.dtype.byteorder == ">" else array.dtype
        return np.ascontiguousarray(array, little).reshape(-1).view(np.uint8)
    import torch

    flat = array.cpu().resolve_conj().resolve_neg().contiguous().as_strided((array.numel(),), (1,))
    packed: NDArray[np.uint8] = flat.view(torch.uint8).numpy()
    return packed


def _is_packed(array: Any) -> bool:
    if is_torch(array):
        return bool(
            array.is_cpu and array.is_contiguous() and not (array.is_conj() or array.is_neg())
        )
    return bool(array.flags.c_contiguous and array.dtype.byteorder != ">")


def _packer(array: Any, width: int) -> Callable[[int, int], NDArray[np.uint8]]:
    def pack(offset: int, length: int) -> NDArray[np.uint8]:
        blocks = _blocks(array, offset // width, -(-(offset + length) // width))
        return np.concatenate([_packed(block) for block in blocks])[offset % width :][:length]

    return pack


def _type_of(name: str, array: Any) -> Type:
    type_name = str(array.dtype).removeprefix("torch.") if is_torch(array) else array.dtype.name
    if is_torch(array) and (array.is_meta or str(array.layout) != "torch.strided"):
        type_name = "meta" if array.is_meta else str(array.layout)
    if hasattr(array, "full_tensor"):
        type_name = "DTensor"
    if isinstance(array, np.ma.MaskedArray):
        type_name = "masked"
    if type_name not in BY_ARRAY_NAME:
        message = f"tensor {name!r}: {type_name} arrays cannot be saved"
        raise make_error("Unsupported", message, tensor=name)
    return BY_ARRAY_NAME[type_name]


def _describe(name: str, value: Any) -> object:
    if not isinstance(name, str):
        raise TypeError(f"a tensor's name must be a str, not {name!r}")
    if isinstance(value, Tensor):
        return value._native
    if not is_torch(value) and not hasattr(value, "__array__"):
        raise TypeError(f"{name!r} is a {type(value).__name__} and no array; pass it in attributes")
    array = value.detach() if is_torch(value) else np.asanyarray(value)
    kind = _type_of(name, array)
    array = array if is_torch(array) else np.asarray(array)
    width = kind.bits // 8
    data = _packed(array) if _is_packed(array) else _packer(array, width)
    logical = "" if kind.name == kind.storage else kind.name
    return tuple(array.shape), kind.storage, logical, math.prod(array.shape) * width, data


def save(
    tensors: Mapping[str, Any],
    output: Path,
    *,
    attributes: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    **options: Unpack[WriteOptions],
) -> ConvertReport:
    """Writes NumPy arrays, PyTorch tensors or a source's tensors, whole or not at all.

    They may have any strides, byte order and device, and are never copied whole. Do not change
    them until the call returns.
    """
    words = command_line("convert", ["(tensors)", output], options, WriteOptions)
    described = {name: _describe(name, value) for name, value in tensors.items()}
    report = _native.save(words, plugin_folders(), progress, described, dict(attributes or {}))
    return ConvertReport.of(report)
