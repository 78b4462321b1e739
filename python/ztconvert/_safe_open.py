"""The interface of the safetensors package, for every format."""

from typing import Any, Self

import numpy as np

from ._keywords import Path
from ._source import is_torch_framework, open
from ._tensor import Tensor, to_torch
from ._types import BY_NAME


class Slice:
    """A tensor of which indexing reads only the rows that it names."""

    def __init__(self, tensor: Tensor, device: Any):
        """`device` is PyTorch's, or None for NumPy."""
        self._tensor, self._device = tensor, device

    def get_shape(self) -> list[int]:
        return list(self._tensor.shape)

    def get_dtype(self) -> str:
        return (self._tensor._type or BY_NAME["f32"]).safetensors

    def __getitem__(self, key: Any) -> Any:
        tensor, type = self._tensor, self._tensor._type
        if self._device is None:
            return tensor[key]
        array = tensor._index_elements(key, type.carrier) if type else tensor[key]
        return to_torch(np.require(array, None, "C"), type or BY_NAME["f32"], array.shape).to(
            self._device
        )


class safe_open:
    """As safetensors.safe_open, for `framework` "pt" or "np". A quantized tensor gives float32."""

    def __init__(self, filename: Path, framework: str, device: Any = "cpu"):
        in_torch = is_torch_framework(framework)
        if not in_torch and device not in ("cpu", None):
            raise ValueError(f"NumPy has no device {device!r}")
        self._device = ("cpu" if device is None else device) if in_torch else None
        self._source = open(filename)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._source.close()

    def keys(self) -> list[str]:
        return sorted(self._source)

    def offset_keys(self) -> list[str]:
        return list(self._source)

    def metadata(self) -> dict[str, str] | None:
        """The attributes. One that is not text comes as JSON."""
        import json

        return {
            key: value if isinstance(value, str) else json.dumps(value, default=bytes.hex)
            for key, value in self._source.attributes.items()
        } or None

    def get_slice(self, name: str) -> Slice:
        return Slice(self._source[name], self._device)

    def get_tensor(self, name: str) -> Any:
        return self.get_slice(name)[...]

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self._source}
