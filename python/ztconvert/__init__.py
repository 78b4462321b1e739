"""Reads, writes and converts model checkpoints of any format, without losing a bit.

Keywords are the command's flags with `_`. The manual is in `share/doc/ztconvert` beside this file.
"""

from . import _plugins
from ._commands import content_id, convert, diff, verify
from ._errors import Error, Warning
from ._native import version as __version__
from ._reports import ConvertReport, Diff, Difference, DiffSummary, VerifyReport
from ._safe_open import safe_open
from ._save import save
from ._source import Source, load, open
from ._tensor import Part, Tensor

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
    # Importing Ray takes a second, so it waits until it is used.
    if name == "ray":
        import importlib

        return importlib.import_module("ztconvert.ray")
    raise AttributeError(f"module 'ztconvert' has no attribute {name!r}")
