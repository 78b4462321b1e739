"""Loading through the library, beside the ztensor package: open, then touch every page.

Each side runs in a process of its own and times itself, so that starting Python is not counted.
"""

import math
import os
import sys
import time
from collections.abc import Buffer, Iterator
from pathlib import Path
from typing import cast

import models
import numpy as np
import ztensor
from command import peer
from harness import BUILD, ROUNDS, Row, run, warm, ztconvert


def load_with_ztensor(path: str) -> None:
    start = time.perf_counter()
    source = ztensor.open(path)
    total = 0
    for name in source:
        total += int(np.frombuffer(cast(Buffer, source[name]), np.uint8)[::4096].sum())
    print(time.perf_counter() - start, total % 2**32)


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def compare(name: str, path: Path, cold: bool) -> Row:
    sides = [[str(BUILD / "bin/zt_bench_load")], [sys.executable, __file__]]
    best, sums = [math.inf, math.inf], set()
    warm(path)
    for turn in range(ROUNDS):
        for side in (turn % 2, 1 - turn % 2):
            if cold:
                evict(path)
            seconds, total = peer(*sides[side], path).split()
            best[side] = min(best[side], float(seconds))
            sums.add(total)
    if len(sums) != 1:
        raise RuntimeError(f"the two sides read different bytes from {path}")
    return Row(f"Load {name}, {'cold' if cold else 'warm'}", "`ztensor`", best[0], best[1], 1)


def cases() -> Iterator[Row]:
    run(ztconvert(models.get("large.gguf"), "m.zt"))
    files = {
        ".zt": Path("m.zt"),
        "GGUF": models.get("large.gguf"),
        "Safetensors": models.get("large.safetensors"),
    }
    for name, path in files.items():
        for cold in (False, True):
            yield compare(name, path, cold)


if __name__ == "__main__":
    load_with_ztensor(sys.argv[1])
