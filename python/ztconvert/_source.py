"""Opening a checkpoint, and loading all of it."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, overload

from numpy.typing import NDArray

from . import _native
from ._errors import make_error
from ._keywords import EditOptions, Path, command_line
from ._plugins import plugin_folders
from ._tensor import Tensor, array_over, torch_over

if TYPE_CHECKING:
    import torch


class Attachments(Mapping[str, bytes]):
    """Files such as config.json, by name. Each is read when it is asked for."""

    def __init__(self, source: _native.Source):
        self._source = source
        self._indexes = {name: index for index, name in enumerate(source.attachment_names())}

    def __getitem__(self, name: str) -> bytes:
        return self._source.read_attachment(self._indexes[name])

    def __contains__(self, name: object) -> bool:
        return name in self._indexes

    def __iter__(self) -> Iterator[str]:
        return iter(self._indexes)

    def __len__(self) -> int:
        return len(self._indexes)

    def __repr__(self) -> str:
        return f"<attachments {list(self)}>"


class Source(Mapping[str, Tensor]):
    """An open checkpoint: its tensors by name, in the file's order. Safe from many threads."""

    path: str
    format: str

    def __init__(self, native: _native.Source, path: str):
        self._native: _native.Source | None = native
        self._names = dict.fromkeys(native.names())
        self.path, self.format = path, native.format()

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """The metadata."""
        return self._open().attributes()

    @cached_property
    def hyperparameters(self) -> dict[str, Any]:
        """Those that the model states, under the same names in every format."""
        return self._open().hyperparameters()

    @property
    def attachments(self) -> Attachments:
        return Attachments(self._open())

    def close(self) -> None:
        """Lets go of the files, as soon as no tensor that was taken from it needs them."""
        self._native = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._names:
            message = f"{self.path}: there is no tensor {name!r}"
            raise make_error("NotFound", message, path=self.path, tensor=str(name) or "''")
        return Tensor(self._open().tensor(name), self.path)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<ztconvert.Source {self.path!r}: {len(self)} tensors in {self.format}>"

    def _open(self) -> _native.Source:
        if self._native is None:
            raise ValueError(f"{self.path} is closed")
        return self._native


def _open_native(path: Path, options: EditOptions) -> _native.Source:
    # A conversion's request, since only that takes every edit. Its output is never used.
    words = command_line("convert", [path, os.devnull], options, EditOptions)
    return _native.open(words, plugin_folders())


def open(path: Path, **options: Unpack[EditOptions]) -> Source:
    """Opens a file, a folder or a URL of any format. Edits apply as the tensors are read."""
    native = _open_native(path, options)
    return Source(native, native.path())


def is_torch_framework(framework: str) -> bool:
    if framework not in ("numpy", "np", "torch", "pt", "pytorch"):
        raise ValueError(f"framework is 'numpy' or 'torch', not {framework!r}")
    return framework not in ("numpy", "np")


@overload
def load(
    path: Path, framework: Literal["numpy", "np"] = "numpy", **options: Unpack[EditOptions]
) -> dict[str, NDArray[Any]]: ...
@overload
def load(
    path: Path, framework: Literal["torch", "pt"], **options: Unpack[EditOptions]
) -> "dict[str, torch.Tensor]": ...
def load(path: Path, framework: str = "numpy", **options: Unpack[EditOptions]) -> dict[str, Any]:
    """All the tensors, as Tensor.numpy() or Tensor.torch() gives them."""
    in_torch = is_torch_framework(framework)
    to_array = Tensor.torch if in_torch else Tensor.numpy
    source = _open_native(path, options)
    arrays = source.map_tensors(torch_over if in_torch else array_over)
    for name, array in arrays.items():
        if array is None:
            arrays[name] = to_array(Tensor(source.tensor(name), source.path()))
    return arrays
