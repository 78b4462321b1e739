"""Reads, writes and converts model checkpoints of any format, without losing a bit.

Keywords are the command's flags with `_`. The manual is in `share/doc/ztconvert` beside this file.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import _plugins
from ._errors import Error, Warning
from ._native import version as __version__
from ._source import Source, load, open
from ._tensor import Part, Tensor

if TYPE_CHECKING:
    from ._commands import content_id, convert, diff, verify
    from ._reports import ConvertReport, Diff, Difference, DiffSummary, VerifyReport
    from ._safe_open import safe_open
    from ._save import save

__all__ = [
    "ConvertReport",
    "Diff",
    "DiffSummary",
    "Difference",
    "Error",
    "Part",
    "Source",
    "Tensor",
    "VerifyReport",
    "Warning",
    "__version__",
    "content_id",
    "convert",
    "diff",
    "load",
    "open",
    "safe_open",
    "save",
    "verify",
]

_plugins.preload()


def __getattr__(name: str) -> object:
    """What reading does not need is imported when it is first used. Ray alone takes a second."""
    if name == "ray":
        return import_module("ztconvert.ray")
    for part in ("._safe_open", "._reports", "._commands", "._save") if name in __all__ else ():
        if (found := getattr(import_module(part, __name__), name, None)) is not None:
            return globals().setdefault(name, found)
    raise AttributeError(f"module 'ztconvert' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
