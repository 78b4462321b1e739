"""A long history costs no more for each commit, and a trainer's state moves as weights do."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import craft
import models
from harness import ROUNDS, Row, memory_row, race, run, warm, ztconvert
from scaling_cases import seconds

COMMITS = 1000


def commit(step: int) -> None:
    """Twenty tensors, of which one changes and has a chunk file."""
    frozen = [(f"frozen.{i}", "U8", [64], bytes(64)) for i in range(19)]
    craft.safetensors("m.safetensors", [*frozen, ("w", "U8", [1024], craft.noise(1024, step))])
    run(ztconvert("--no-sync", "--to", "icechunk", "m.safetensors", "repo"))


def costs(path: str) -> tuple[float, float]:
    """The processor time of `log`, and of a prune that removes all commits but the last."""
    shutil.copytree(path, "copy", ignore=shutil.ignore_patterns("repo.*"))
    log = seconds(lambda: run(ztconvert("log", "copy")))
    prune = seconds(lambda: run(ztconvert("prune", "--keep", 1, "copy")))
    shutil.rmtree("copy")
    return log, prune


def growth(commits: int) -> Iterator[Row]:
    for step in range(1, commits + 1):
        commit(step)
        if step == commits // 10:
            shutil.copytree("repo", "few")
    rounds = [(costs("repo"), costs("few")) for _ in range(ROUNDS)]
    for column, command in enumerate(("log", "prune")):
        many, few = (min(each[size][column] for each in rounds) for size in (0, 1))
        yield Row(f"`{command}` of {commits:,} commits", f"{commits // 10:,}", many, few, 12)


def state(optimizer: Path) -> Iterator[Row]:
    Path("checkpoint").mkdir()
    craft.safetensors("checkpoint/model.safetensors", [craft.vector("w")])
    shutil.copyfile(optimizer, "checkpoint/optimizer.pt")
    warm(Path("checkpoint/optimizer.pt"))
    jobs = {
        f"A trainer's state → {name}": ztconvert("--no-sync", "--to", to, "checkpoint", "out")
        for name, to in ((".zt", "zt"), ("Icechunk", "icechunk"))
    }
    times = race({**jobs, "cp": ["cp", "checkpoint/optimizer.pt", "out"]})
    for name, command in jobs.items():
        yield Row(f"{name}, `--no-sync`", "`cp`", times[name], times["cp"], 1)
        yield memory_row(name, command)


def cases() -> Iterator[Row]:
    yield from growth(COMMITS)
    yield from state(models.get("large.safetensors"))
