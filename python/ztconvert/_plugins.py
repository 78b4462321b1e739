"""The plugins of other installed packages."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ._errors import warn

GROUP = "ztconvert.plugins"


def _declaring_distributions() -> Iterator[str]:
    """importlib.metadata.entry_points() would take longer than loading a model does."""
    for entry in sys.path:
        names = []
        with suppress(OSError):
            names = os.listdir(entry or ".")
        for name in sorted(name for name in names if name.endswith((".dist-info", ".egg-info"))):
            with suppress(OSError), open(f"{entry or '.'}/{name}/entry_points.txt", "rb") as file:
                if f"[{GROUP}]".encode() in file.read():
                    yield os.path.join(entry, name)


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
