"""Writing and decoding checkpoints with scales in side tensors, beside cp and the libraries."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import bitsandbytes
import mlx.core as mx
import models
import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import preset_name_to_scheme
from compressed_tensors.quantization.utils import calculate_qparams
from harness import Contender, Row, memory_row, race, run, warm, ztconvert
from safetensors.torch import load_file, save_file
from transformers import FineGrainedFP8Config
from transformers.integrations.finegrained_fp8 import Fp8Quantize

BUDGET_MIB = 128


def by_transformers(name: str, weight: torch.Tensor) -> Any:
    owner = SimpleNamespace(quantization_config=FineGrainedFP8Config())
    return Fp8Quantize(owner).convert({name: weight})  # type: ignore[arg-type, no-untyped-call, unused-ignore]


def by_compressed_tensors(name: str, weight: torch.Tensor) -> Any:
    scheme = preset_name_to_scheme("W4A16", ["Linear"])
    groups = weight.reshape(len(weight), -1, 128)
    scale, zero = calculate_qparams(groups.amin(-1), groups.amax(-1), scheme.weights)
    state = {"weight": weight, "weight_scale": scale, "weight_zero_point": zero}
    packed = BaseCompressor.get_value_from_registry("pack-quantized").compress(state, scheme)
    return {name.removesuffix("weight") + leaf: part for leaf, part in packed.items()}


def by_bitsandbytes(name: str, weight: torch.Tensor) -> Any:
    codes, state = bitsandbytes.functional.quantize_4bit(weight, quant_type="nf4")
    return {name: codes} | {
        f"{name}.{leaf}": part.clone() for leaf, part in state.as_dict(packed=True).items()
    }


def pack_with_torch(pack: Any, weights: Path) -> None:
    packed: dict[str, torch.Tensor] = {}
    for name, weight in load_file(weights).items():
        packed |= pack(name, weight) if name.endswith("_proj.weight") else {name: weight}
    save_file(packed, "out.safetensors")


def pack_with_mlx(weights: Path) -> None:
    arrays: Any = mx.load(str(weights))
    for name in [name for name, weight in arrays.items() if weight.ndim == 2]:
        module = name.removesuffix("weight")
        arrays[name], arrays[module + "scales"], arrays[module + "biases"] = mx.quantize(
            arrays[name]
        )
    mx.save_safetensors("out.safetensors", arrays)


def beside_cp(folder: Path, weights: Path, recipe: str) -> Iterator[Row]:
    run(ztconvert("--no-sync", "--quantize", recipe, folder, "packed/"))
    commands = {
        f"Write `{recipe}`": (ztconvert("--no-sync", "--quantize", recipe, folder, "out/"), 2),
        f"`{recipe}` → bf16": (ztconvert("--no-sync", "--dequantize=bf16", "packed", "out/"), 1),
    }
    contenders: dict[str, Contender] = {name: command for name, (command, _) in commands.items()}
    times = race(contenders | {"cp": ["cp", weights, "out"]})
    for name, (command, target) in commands.items():
        yield Row(f"{name}, `--no-sync`", "`cp` of bf16", times[name], times["cp"], target)
        yield memory_row(name, command, BUDGET_MIB)
    shutil.rmtree("packed")


def cases() -> Iterator[Row]:
    folder = models.get("large-folder")
    weights = folder / "model.safetensors"
    warm(weights)
    for recipe in "fp8", "w4a16":
        yield from beside_cp(folder, weights, recipe)

    packers: list[tuple[str, str, str, Contender]] = [
        ("transformers", "fp8", "Transformers", partial(pack_with_torch, by_transformers, weights)),
        (
            "transformers",
            "w4a16",
            "compressed-tensors",
            partial(pack_with_torch, by_compressed_tensors, weights),
        ),
        (
            "transformers",
            "bnb_nf4",
            "bitsandbytes",
            partial(pack_with_torch, by_bitsandbytes, weights),
        ),
        ("mlx", "affine", "MLX", partial(pack_with_mlx, weights)),
    ]
    for runtime, recipe, library, theirs in packers:
        ours = race(
            {
                "ours": ztconvert(
                    "--no-sync", "--for", runtime, "--quantize", recipe, folder, "out/"
                )
            },
            rounds=3,
        )
        yield Row(
            f"Write `{recipe}`, `--no-sync`",
            library,
            ours["ours"],
            race({library: theirs}, rounds=1)[library],
            1,
        )
