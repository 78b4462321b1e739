"""The Python package as a user gets it: from the wheel that tools/wheel left."""

import importlib
import os
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType

from command import ROOT, peer

SITE = tempfile.TemporaryDirectory()


def path() -> Path:
    wheels = list((ROOT / "build/wheel").glob("ztconvert-*.whl"))
    assert wheels, "there is no wheel: run tools/wheel"
    return wheels[0]


@cache
def site() -> str:
    """The folder to put on Python's path: $ZT_PYTHON_SITE, or one with the wheel installed."""
    if chosen := os.environ.get("ZT_PYTHON_SITE"):
        return chosen
    peer(sys.executable, "-m", "pip", "install", "--no-deps", "--target", SITE.name, path())
    return SITE.name


@cache
def package() -> ModuleType:
    sys.path.insert(0, site())
    return importlib.import_module("ztconvert")


def run(script: str, *args: object, env: dict[str, str] | None = None) -> str:
    """What a script prints in a Python of its own."""
    return peer(sys.executable, "-c", script, *args, env={"PYTHONPATH": site(), **(env or {})})
