"""From a Transformers folder to a GGUF that llama.cpp runs and back, beside cp."""

from collections.abc import Iterator

import models
from harness import Contender, Row, memory_row, race, run, warm, ztconvert


def cases() -> Iterator[Row]:
    folder = models.get("large-folder")
    weights = folder / "model.safetensors"
    warm(weights)
    run(ztconvert("--no-sync", folder, "m.gguf"))
    commands = {
        "Transformers → llama.cpp": ztconvert("--no-sync", folder, "out.gguf"),
        "llama.cpp → Transformers": ztconvert("--no-sync", "--for=transformers", "m.gguf", "out/"),
    }
    contenders: dict[str, Contender] = {**commands, "cp": ["cp", weights, "out"]}
    times = race(contenders)
    for name, command in commands.items():
        yield Row(f"{name}, `--no-sync`", "`cp`", times[name], times["cp"], 0.9)
        yield memory_row(name, command, budget_mib=96)
