"""The commands that take paths and give a report."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack, overload

from . import _native
from ._keywords import (
    ApplyOptions,
    ConvertOptions,
    DiffOptions,
    Path,
    Paths,
    VerifyOptions,
    as_paths,
    command_line,
)
from ._plugins import plugin_folders
from ._reports import (
    ConvertReport,
    Diff,
    Difference,
    DiffSummary,
    LayoutError,
    Progress,
    TensorError,
    VerifyReport,
    record,
)


def _run(words: list[str], progress: Progress | None) -> Any:
    return _native.run(words, plugin_folders(), progress)


@overload
def convert(
    input: Paths,
    output: Path | None = None,
    *,
    each: None = None,
    progress: Progress | None = None,
    **options: Unpack[ConvertOptions],
) -> ConvertReport: ...
@overload
def convert(
    input: Paths,
    output: Path,
    *,
    each: Sequence[str],
    progress: Progress | None = None,
    **options: Unpack[ConvertOptions],
) -> list[ConvertReport]: ...
def convert(
    input: Paths,
    output: Path | None = None,
    *,
    each: Sequence[str] | None = None,
    progress: Progress | None = None,
    **options: Unpack[ConvertOptions],
) -> ConvertReport | list[ConvertReport]:
    """Converts, edits, splits or merges. The output appears whole or not at all.

    An output that ends in "/" is a folder; a pathlib.Path drops that slash, so pass a str. With
    `in_place` there is no output, and with `each` there is one for each recipe.
    """
    if (output is None) != bool(options.get("in_place")):
        raise TypeError("convert() takes either an output or in_place=True")
    operands = as_paths(input) + ([] if output is None else [output])
    result = _run(command_line("convert", operands, options, ConvertOptions, each=each), progress)
    if each is None:
        return ConvertReport.of(result)
    return [ConvertReport.of(result | report) for report in result["outputs"]]


def verify(
    path: Path, *, progress: Progress | None = None, **options: Unpack[VerifyOptions]
) -> VerifyReport:
    """Reads all of it, and raises Error at the first wrong digest or broken rule."""
    return record(
        VerifyReport, _run(command_line("verify", [path], options, VerifyOptions), progress)
    )


@overload
def diff(
    a: Path, b: Path, *, summary: Literal[False] = False, **options: Unpack[DiffOptions]
) -> Diff: ...
@overload
def diff(
    a: Path, b: Path, *, summary: Literal[True], **options: Unpack[DiffOptions]
) -> DiffSummary: ...
def diff(
    a: Path, b: Path, *, summary: bool = False, **options: Unpack[DiffOptions]
) -> Diff | DiffSummary:
    """Compares two checkpoints of any formats. Transforms and `runtime` apply to `a`."""
    result = _run(command_line("diff", [a, b], options, DiffOptions, summary=summary), None)
    if summary:
        return record(DiffSummary, result, layouts=LayoutError, worst=TensorError)
    return record(Diff, result, differences=Difference)


def content_id(path: Path, **options: Unpack[ApplyOptions]) -> str:
    """A digest of the tensors' names, shapes, types and bytes: the same in every format."""
    return str(_run(command_line("id", [path], options, ApplyOptions), None)["id"])
