"""Keywords: their types, and the command line that they stand for."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias, TypedDict

from . import _native

Path: TypeAlias = str | os.PathLike[str]
Words: TypeAlias = str | Sequence[str]
Paths: TypeAlias = Path | Sequence[Path]
Pairs: TypeAlias = Mapping[str, Any] | Words


class ReadOptions(TypedDict, total=False):
    from_: str
    input_options: Pairs
    include: Words
    exclude: Words
    threads: int
    plugin: Paths
    limit: Pairs
    allow_url: Words


class ApplyOptions(ReadOptions, total=False):
    apply: Words
    lora: Paths
    allow_loss: Words


class DiffOptions(ApplyOptions, total=False):
    runtime: str


class EditOptions(DiffOptions, total=False):
    rename: Pairs
    set: Pairs
    set_file: Pairs
    unset: Words
    cast: str
    dequantize: str
    quantize: Pairs
    imatrix: Path


class WriteOptions(EditOptions, total=False):
    to: str
    output_options: Pairs
    force: bool
    dry_run: bool
    no_origin: bool
    no_sync: bool
    align: int | str
    max_shard_size: int | str
    encode: str


class ConvertOptions(WriteOptions, total=False):
    in_place: bool


class VerifyOptions(ReadOptions, total=False):
    deep: bool
    canonical: bool
    require_digests: bool
    no_shards: bool


_RENAMED = {"--for": "runtime", "--from": "from_", "-i": "input_options", "-o": "output_options"}
_TERMINAL_ONLY = {"--json", "--quiet", "--help", "--version"}


def keyword_of(flag: str) -> str:
    return _RENAMED.get(flag, flag.removeprefix("--").replace("-", "_"))


@cache
def keywords_of(command: str) -> dict[str, tuple[str, str, bool]]:
    """For each keyword: its flag, what the flag's value is called, and whether it repeats."""
    flags = _native.flags_of(command).items()
    return {keyword_of(flag): (flag, *rest) for flag, rest in flags if flag not in _TERMINAL_ONLY}


def _text(value: Any) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    import json

    return json.dumps(value, default=lambda item: item.tolist())


def _flag_words(command: str, keyword: str, value: Any) -> Iterator[str]:
    flag, takes, repeats = keywords_of(command)[keyword]
    if isinstance(value, bool) != (not takes):
        raise TypeError(f"{keyword} takes {takes or 'True or False'}, not {value!r}")
    if not takes:
        yield from [flag] * value
        return
    if isinstance(value, Mapping):
        texts = [f"{key}={_text(item)}" for key, item in value.items()]
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
        texts = [_text(item) for item in value]
    else:
        texts = [_text(value)]
    if not texts and keyword == "include":
        raise ValueError("include is empty, so it selects no tensor")
    for text in texts if repeats else [",".join(texts)]:
        yield from [f"{flag}={text}"] if flag.startswith("--") and text else [flag, text]


def command_line(
    command: str,
    operands: Iterable[Path],
    options: Mapping[str, object],
    allowed: type,
    **more: object,
) -> list[str]:
    """`options` must be those of the TypedDict `allowed`. A keyword that is None is left out."""
    for keyword in options.keys() - allowed.__annotations__.keys():
        known = ", ".join(sorted([*allowed.__annotations__, *more]))
        raise TypeError(f"unexpected keyword argument {keyword!r}; there are {known}")
    words = [command, "--json"]
    for keyword, value in {**options, **more}.items():
        if value is not None:
            words += _flag_words(command, keyword, value)
    words += ["--", *map(os.fsdecode, operands)]
    if any("\0" in word for word in words):
        raise ValueError("embedded null byte")
    return words


def as_paths(paths: Paths) -> list[Path]:
    return [paths] if isinstance(paths, str | bytes | os.PathLike) else list(paths)
