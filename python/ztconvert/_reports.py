"""Results, with the fields of the command's JSON."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

Progress: TypeAlias = Callable[[int, int], object]
"""Gets the bytes done and the total, from any thread. If it raises, there is no output."""

_Record = TypeVar("_Record")


def record(kind: type[_Record], fields: Mapping[str, Any], **items: type) -> _Record:
    """`items` gives the types of the items of those fields that list records."""
    lists: dict[str, list[object]] = {
        name: [record(item, each) for each in fields[name]] for name, item in items.items()
    }
    return kind(**{name: lists.get(name, fields[name]) for name in kind.__annotations__})


class File(NamedTuple):
    path: str
    bytes: int


class Attachment(NamedTuple):
    name: str
    bytes: int


class Loss(NamedTuple):
    kind: str
    what: str


class ConvertReport(NamedTuple):
    format: str
    dry_run: bool
    tensors: int
    tensor_bytes: int
    files: list[File]
    attachments: list[Attachment]
    losses: list[Loss]
    removed: list[str]
    warnings: list[str]

    @staticmethod
    def of(fields: Mapping[str, Any]) -> "ConvertReport":
        return record(ConvertReport, fields, files=File, attachments=Attachment, losses=Loss)


class VerifyReport(NamedTuple):
    """Each part counts once. Only those that are `checked` had a digest to compare."""

    checked: int
    without_digest: int
    unchecked: int
    notes: list[str]


class Difference(NamedTuple):
    subject: str
    name: str
    aspect: str
    detail: str
    max_error: float | None
    rms_error: float | None


class Diff(NamedTuple):
    """True if there is a difference."""

    equal: bool
    differences: list[Difference]

    def __bool__(self) -> bool:
        return not self.equal


class LayoutError(NamedTuple):
    layout: str
    tensors: int
    bytes: int
    relative_rms_error: float


class TensorError(NamedTuple):
    name: str
    relative_rms_error: float


class DiffSummary(NamedTuple):
    """Of the second checkpoint. True if there is a difference."""

    equal: bool
    layouts: list[LayoutError]
    worst: list[TensorError]
    bits_per_weight: float

    def __bool__(self) -> bool:
        return not self.equal
