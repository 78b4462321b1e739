"""The wheel's own plugins, and those of other installed packages."""

import os
import sys
from contextlib import suppress
from functools import cache

from . import _native
from ._errors import Error, warn

GROUP = "ztconvert.plugins"


@cache
def _declaring_in(folder: str, version: object) -> list[str]:
    """importlib.metadata.entry_points() would take longer than loading a model does."""
    found = []
    names = [name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info"))]
    for name in sorted(names):
        with suppress(OSError), open(f"{folder}/{name}/entry_points.txt", "rb", 0) as file:
            if f"[{GROUP}]".encode() in file.read():
                found.append(os.path.join(folder, name))
    return found


def _declaring_distributions() -> list[str]:
    """A folder is read again only if it has changed, as it does when a package is installed."""
    found = []
    for entry in sys.path:
        with suppress(OSError, TypeError, ValueError):
            status = os.stat(entry or ".")
            found += _declaring_in(entry or ".", (status.st_dev, status.st_ino, status.st_mtime_ns))
    return found


def preload() -> None:
    """Does that share of the first call which no later change of the environment makes wrong.
    It reads only the wheel's own folder, and a call that needs a broken plugin reports it."""
    _declaring_distributions()
    library = os.path.realpath(os.path.join(os.path.dirname(__file__), "lib", "libzt.so"))
    with suppress(Error):
        _native.preload(os.path.join(os.path.dirname(library), "ztconvert", "plugins"))


@cache
def plugin_folders() -> list[str]:
    """The folders of the packages that an entry point of GROUP names."""
    folders: list[str] = []
    for distribution in _declaring_distributions():
        from importlib.metadata import Distribution
        from importlib.util import find_spec

        for point in Distribution.at(distribution).entry_points.select(group=GROUP):
            spec = None
            with suppress(ImportError):
                spec = find_spec(point.module)
            if spec is None or not spec.submodule_search_locations:
                warn(f"{distribution}: the plugin {point.name!r} names no package: {point.value}")
            else:
                folders += spec.submodule_search_locations
    return folders
