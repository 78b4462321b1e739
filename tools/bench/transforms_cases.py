"""Merging a LoRA adapter into every projection of a model, beside cp."""

import json
from collections.abc import Iterator
from pathlib import Path

import models
import numpy as np
from harness import Row, memory_row, race, warm, ztconvert
from safetensors import safe_open
from safetensors.numpy import save_file


def write_adapter(folder: Path, weights: Path, rank: int) -> Path:
    """In f32, as PEFT saves one."""
    random = np.random.default_rng(1)
    tensors = {}
    with safe_open(weights, "numpy") as base:
        for name in base.keys():  # noqa: SIM118
            if name.endswith("_proj.weight"):
                outputs, inputs = base.get_slice(name).get_shape()
                module = "base_model.model." + name.removesuffix(".weight")
                for factor, shape in (("A", (rank, inputs)), ("B", (outputs, rank))):
                    values = random.standard_normal(shape, np.float32) / 50
                    tensors[f"{module}.lora_{factor}.weight"] = values
    folder.mkdir()
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": rank, "target_modules": ".*_proj"}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    return folder


def cases() -> Iterator[Row]:
    base = models.get("large-folder")
    weights = base / "model.safetensors"
    adapter = write_adapter(Path("adapter"), weights, rank=16)
    warm(weights)
    merge = ztconvert("--no-sync", "--lora", adapter, base, "out/")
    times = race({"ours": merge, "cp": ["cp", weights, "out"]})
    yield Row("Merge a rank-16 LoRA, `--no-sync`", "`cp`", times["ours"], times["cp"], 2)
    yield memory_row("Merge a rank-16 LoRA", merge, budget_mib=96)
