"""Converting among .zt, GGUF and Safetensors, beside cp and the reference."""

from collections.abc import Iterator
from pathlib import Path

import models
from harness import ROUNDS, Contender, Row, memory_row, race, run, warm, ztconvert


def main_job(gguf: Path) -> Iterator[Row]:
    times = race(
        {
            "ours": ztconvert("--no-sync", gguf, "out.zt"),
            "cp": ["cp", gguf, "out"],
            "ours, synced": ztconvert(gguf, "out.zt"),
            "cp, synced": ["sh", "-c", 'cp "$0" out && sync', gguf],
            "reference": [models.REFERENCE, "convert", gguf, "out.zt"],
        }
    )
    synced = times["ours, synced"]
    yield Row("GGUF → .zt, `--no-sync`", "`cp`", times["ours"], times["cp"], 0.75, charted=True)
    yield Row("GGUF → .zt", "`cp` and `sync`", synced, times["cp, synced"], 1, charted=True)
    yield Row("GGUF → .zt", "`zt convert`", synced, times["reference"], 1, charted=True)
    yield memory_row("GGUF → .zt", ztconvert("--no-sync", gguf, "out.zt"))


def reading(zt: Path) -> Iterator[Row]:
    for verb, target, rounds in (("verify", 1 / 1.5, ROUNDS), ("ls", 1, 5 * ROUNDS)):
        contenders = {"ours": ztconvert(verb, zt), "theirs": [models.REFERENCE, verb, zt]}
        times = race(contenders, rounds, before=lambda: None)
        yield Row(f"`{verb}`", f"`zt {verb}`", times["ours"], times["theirs"], target, charted=True)


def directions(gguf: Path, safetensors: Path, zt: Path) -> Iterator[Row]:
    run(ztconvert("--no-sync", "--max-shard-size", "500M", gguf, "split.gguf"))
    jobs: dict[str, list[object]] = {
        "GGUF → Safetensors": [gguf, "out.safetensors"],
        "Safetensors → .zt": [safetensors, "out.zt"],
        "Safetensors → GGUF": [safetensors, "out.gguf"],
        ".zt → GGUF": [zt, "out.gguf"],
        ".zt → Safetensors": [zt, "out.safetensors"],
        "Split a GGUF": ["--max-shard-size", "500M", gguf, "out.gguf"],
        "GGUF → sharded .zt": ["--max-shard-size", "500M", gguf, "out.zt"],
        "Merge a split GGUF": [min(Path().glob("split-*")), "out.gguf"],
        "`--set` on a GGUF": ["--set", "general.name=other", gguf, "out.gguf"],
    }
    commands = {name: ztconvert("--no-sync", *args) for name, args in jobs.items()}
    contenders: dict[str, Contender] = {**commands, "cp": ["cp", gguf, "out"]}
    times = race(contenders)
    for name in jobs:
        yield Row(f"{name}, `--no-sync`", "`cp`", times[name], times["cp"], 0.75)
    yield max(
        (memory_row("The largest of those", c) for c in commands.values()), key=lambda r: r.ours
    )


def cases() -> Iterator[Row]:
    gguf, safetensors, zt = models.get("large.gguf"), models.get("large.safetensors"), Path("m.zt")
    warm(gguf, safetensors)
    yield from main_job(gguf)
    run(ztconvert(gguf, zt))
    yield from reading(zt)
    yield from directions(gguf, safetensors, zt)
