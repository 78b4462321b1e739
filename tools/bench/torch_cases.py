"""Writing PyTorch and npz files, and joining a distributed checkpoint, beside cp and PyTorch."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import models
from harness import ROUNDS, Contender, Row, memory_row, race, warm, ztconvert
from ranks import save_distributed
from safetensors.torch import load_file
from torch.distributed.checkpoint.filesystem import FileSystemWriter
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.tensor import Shard

RANKS = 4


def sinks(weights: Path) -> Iterator[Row]:
    outputs = {"PyTorch": "out.pt", "npz": "out.npz"}
    commands = {name: ztconvert("--no-sync", weights, path) for name, path in outputs.items()}
    contenders: dict[str, Contender] = {**commands, "cp": ["cp", weights, "out"]}
    times = race(contenders)
    for name, command in commands.items():
        yield Row(f"Safetensors → {name}, `--no-sync`", "`cp`", times[name], times["cp"], 1)
        yield memory_row(f"Safetensors → {name}", command)


def distributed(weights: Path, cut: str, axis: int) -> Iterator[Row]:
    state = load_file(weights)
    cuts = {name: [Shard(min(axis, tensor.ndim - 1))] for name, tensor in state.items()}
    save_distributed(FileSystemWriter("ranks"), (RANKS,), state, cuts)
    del state
    warm(*Path("ranks").iterdir())
    case = f"{RANKS} ranks' {cut} → Safetensors"
    ours = ztconvert("--no-sync", "ranks", "out.safetensors")
    times = race({"ours": ours, "cp": ["cp", "-r", "ranks", "out"]})
    yield Row(f"{case}, `--no-sync`", "`cp`", times["ours"], times["cp"], 1.5)
    yield memory_row(case, ours, 96)
    if axis == 0:
        theirs = race({"torch": partial(dcp_to_torch_save, "ranks", "out.pt")}, min(ROUNDS, 3))
        yield Row(f"{case}, `--no-sync`", "`dcp_to_torch_save`", times["ours"], theirs["torch"], 1)
    shutil.rmtree("ranks")


def cases() -> Iterator[Row]:
    weights = Path(os.environ.get("ZT_BENCH_WEIGHTS") or models.get("large.safetensors"))
    warm(weights)
    yield from sinks(weights)
    yield from distributed(weights, "rows", 0)
    yield from distributed(weights, "columns", 1)
