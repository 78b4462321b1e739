"""Cost is linear below the limits, and small past them. Times are those of one processor."""

import itertools
import resource
import shutil
import struct
import subprocess
from collections.abc import Callable, Iterator

import craft
import oversized
from harness import ROUNDS, Row, run, ztconvert

FILES = ("zt", "gguf", "safetensors")
FORMATS = (*FILES, "icechunk")
F32 = 0

# Writes a GGUF with that many of something, and gives the flags that write it in a format.
Maker = Callable[[str, int], list[object]]


def seconds(action: Callable[[], object]) -> float:
    """What the programs that `action` runs take. Waits for the disk do not count."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    action()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def convert(output: str, *args: object) -> float:
    shutil.rmtree(output, ignore_errors=True)
    command = ztconvert("--no-sync", "--threads=1", "--for=none", *args, f"{output}/")
    return seconds(lambda: run(command))


def tensors(path: str, count: int) -> list[object]:
    """In no sorted order. All are equal, or else .zt would give each a page of its own."""
    names = (f"blk.{i * 7919 % count}.weight" for i in range(count))
    craft.gguf(path, [(name, [8], F32, bytes(32)) for name in names])
    return []


def keys(path: str, count: int) -> list[object]:
    entries = [(f"key.{i * 7919 % count}", "u32", i) for i in range(count)]
    craft.gguf(path, [craft.f32("t", 8)], [craft.ARCHITECTURE, *entries])
    return []


def shards(path: str, count: int) -> list[object]:
    craft.gguf(path, [(f"t{i}", [8], F32, struct.pack("<Q24x", i)) for i in range(count)])
    return ["--max-shard-size=32"]


def chunks(path: str, count: int) -> list[object]:
    craft.gguf(path, [("t", [count, 256], F32, craft.noise(count * 1024))])
    return ["-o", "chunk-size=1024"]


def both_ways(flags: list[object], sink: str, source: str) -> dict[str, float]:
    """The way back is to one GGUF's folder, so it pays for the origin record too."""
    return {
        f"to {sink}": convert("there", "--to", sink, *flags, source),
        f"from {sink}": convert("back", "--to=gguf", "--max-shard-size=1T", "there"),
    }


def growth(what: str, make: Maker, count: int, formats: tuple[str, ...]) -> Row:
    """The row is that of the format and direction whose time grows most.

    The two sizes take turns, since the machine's speed drifts within a minute.
    """
    flags = {size: make(f"{size}.gguf", size) for size in (count // 10, count)}
    best: dict[int, dict[str, float]] = {size: {} for size in flags}
    for sink, _, size in itertools.product(formats, range(ROUNDS), flags):
        for way, time in both_ways(flags[size], sink, f"{size}.gguf").items():
            best[size][way] = min(time, best[size].get(way, time))
    few, many = best.values()
    worst = max(few, key=lambda way: many[way] / few[way])
    return Row(
        f"{count:,} {what}, at worst ({worst})", f"{count // 10:,}", many[worst], few[worst], 12
    )


def refusal(suffix: str, limit: str) -> float:
    path = oversized.make(suffix, limit)
    command = ["prlimit", f"--as={256 << 20}", *map(str, ztconvert("ls", path))]

    def refuse() -> None:
        said = subprocess.run(command, capture_output=True, text=True).stderr
        if f"--limit {limit}=" not in said:
            raise RuntimeError(f"{path} was not refused for its {limit}: {said}")

    return seconds(refuse)


def cases() -> Iterator[Row]:
    yield growth("tensors", tensors, 200_000, FORMATS)
    yield growth("keys", keys, 200_000, FORMATS)
    yield growth("shards", shards, 10_000, FILES)
    yield growth("chunks", chunks, 200_000, ("icechunk",))
    slowest = max(refusal(*case) for case in oversized.cases())
    yield Row("Refusing an input past a limit in 256 MiB, at worst", "the budget", slowest, 1, 1)
