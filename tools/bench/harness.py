"""Times programs beside each other. A module NAME_cases.py gives its rows from `cases()`."""

import math
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from command import BINARY

BUILD = BINARY.parent.parent
ROUNDS = int(os.environ.get("ZT_BENCH_ROUNDS", "7"))

# A program with its arguments, or a function that is timed in this process.
Contender = Sequence[object] | Callable[[], object]


@dataclass(frozen=True)
class Row:
    """One comparison. Less is better, and `target` is the most that ours / theirs may be."""

    case: str
    peer: str
    ours: float
    theirs: float
    target: float
    unit: str = "s"
    charted: bool = False

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def met(self) -> bool:
        return self.ratio <= self.target


def ztconvert(*args: object) -> list[object]:
    return [BINARY, *args]


def run(contender: Contender) -> None:
    if callable(contender):
        contender()
        return
    words = [str(word) for word in contender]
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} failed: {done.stderr.decode(errors='replace')}")


def remove_outputs() -> None:
    """Removes what is named out* in the working folder, and lets the disk come to rest."""
    for path in Path().glob("out*"):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    os.sync()


def warm(*paths: Path) -> None:
    """Brings files into the page cache."""
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 24):
                pass


def race(
    contenders: Mapping[str, Contender],
    rounds: int = ROUNDS,
    before: Callable[[], object] = remove_outputs,
) -> dict[str, float]:
    """Each one's best time in seconds. Single runs vary twofold, so the order rotates."""
    names = list(contenders)
    best = dict.fromkeys(names, math.inf)
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            before()
            start = time.perf_counter()
            run(contenders[name])
            best[name] = min(best[name], time.perf_counter() - start)
    before()
    return best


def peak_mib(command: Sequence[object]) -> float:
    """Peak resident memory, taken by GNU time since a child of ours would inherit our peak."""
    with tempfile.NamedTemporaryFile("r") as figure:
        run(["time", "--format=%M", f"--output={figure.name}", *command])
        peak = int(figure.read()) / 1024
    remove_outputs()
    return peak


def memory_row(case: str, command: Sequence[object], budget_mib: float = 64) -> Row:
    """The catalog is counted too, which is stricter than the budget asks."""
    return Row(f"{case}: peak memory", "the budget", peak_mib(command), budget_mib, 1, "MiB")
