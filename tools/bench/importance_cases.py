"""Recipes with an importance matrix beside llama-quantize, and --each beside a run for each."""

from collections.abc import Iterator
from functools import partial

import models
from harness import ROUNDS, Row, memory_row, race, run, warm, ztconvert

THREADS = 2
# How many times as fast as llama-quantize each must be.
FACTORS = {"q4_k_m": 5, "iq3_m": 3, "iq2_xs": 4}
USUAL_SET = ("q4_k_s", "q4_k_m", "q5_k_s", "q5_k_m", "q6_k", "q8_0")


def run_all(commands: list[list[object]]) -> None:
    for command in commands:
        run(command)


def cases() -> Iterator[Row]:
    model, matrix = models.get("medium.gguf"), models.get("medium-imatrix.gguf")
    warm(model)

    def ours(*flags: object) -> list[object]:
        return ztconvert("--no-sync", "--threads", THREADS, *flags)

    for recipe, factor in FACTORS.items():
        command = ours("--imatrix", matrix, "--quantize", recipe, model, "out.gguf")
        tool = models.LLAMA / "bin/llama-quantize"
        theirs = [tool, "--imatrix", matrix, model, "out.gguf", recipe, THREADS]
        # The peer takes minutes, which no noise doubles.
        times = race({"ours": command}, min(ROUNDS, 2)) | race({"theirs": theirs}, 1)
        case = f"`--imatrix --quantize {recipe}`"
        yield Row(
            case, "`llama-quantize`", times["ours"], times["theirs"], 1 / factor, charted=True
        )
        yield memory_row(case, command, 128)

    for label, flags in {"": (), "--imatrix ": ("--imatrix", matrix)}.items():
        together = ours(*flags, "--each", ",".join(USUAL_SET), model, "out-{}.gguf")
        apart = [ours(*flags, "--quantize", name, model, f"out-{name}.gguf") for name in USUAL_SET]
        times = race({"each": together, "apart": partial(run_all, apart)}, min(ROUNDS, 2))
        case = f"`{label}--each` of six recipes"
        yield Row(case, "six runs of ours", times["each"], times["apart"], 0.7)
        yield memory_row(case, together, 128)
