"""Errors and warnings, worded with keywords where the command would name flags."""

import errno
import os
import re
import sys
import warnings
from collections.abc import Sequence

from ._keywords import keyword_of, keywords_of


class Error(Exception):
    """Any failure. A missing file is also a FileNotFoundError, and a missing tensor a KeyError."""

    kind: str
    """Malformed, Unsupported, NotFound, LimitExceeded, InvalidInput, Io, Conflict or Plugin."""
    rule: str | None
    path: str | None
    tensor: str | None

    def __str__(self) -> str:
        return str(self.args[0])


class MissingFileError(Error, FileNotFoundError):
    pass


class MissingTensorError(Error, KeyError):
    pass


class Warning(UserWarning):
    """What the command would print as a warning."""


def with_keywords(message: str) -> str:
    commands = ("convert", "verify", "diff")
    known = {keyword for command in commands for keyword in keywords_of(command)}

    def respell(match: re.Match[str]) -> str:
        return keyword if (keyword := keyword_of(match[0])) in known else match[0]

    return re.sub(r"(?<![^ (])(--[a-z-]+|-[io])(?![^ ,;:)])", respell, message)


def _spell_remedy(option: str, value: str) -> str:
    keyword = keyword_of("--" + option)
    key, equals, item = value.partition("=")
    if equals and keyword in ("input_options", "output_options", "limit"):
        return f"{keyword}={ ({key: item})!r}"
    return f"{keyword}={value or True!r}"


def make_error(
    kind: str,
    message: str,
    rule: str = "",
    path: str = "",
    tensor: str = "",
    remedies: Sequence[tuple[str, str]] = (),
) -> Error:
    message = with_keywords(message)
    if remedies:
        message += "; pass " + " or ".join(_spell_remedy(*remedy) for remedy in remedies)
    error: Error
    if kind != "NotFound":
        error = Error(message)
    elif tensor:
        error = MissingTensorError(message)
    else:
        error = MissingFileError(message)
        error.errno, error.filename = errno.ENOENT, path
    error.kind, error.rule, error.path, error.tensor = (
        kind,
        rule or None,
        path or None,
        tensor or None,
    )
    return error


def warn(message: str) -> None:
    """Warns in the name of the first caller outside this package."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        level, frame = level + 1, frame.f_back
    warnings.warn(with_keywords(message), Warning, stacklevel=level)
