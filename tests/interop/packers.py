"""Small checkpoints that the real libraries have quantized, kept in the cache folder.

Beside each folder NAME, NAME.safetensors has the values that its library decodes. They are made in
a process of their own, since some of these libraries change others as they are imported.
"""

import hashlib
import importlib.metadata
import importlib.util
import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import families
import models
import torch
from command import peer
from safetensors.torch import load_file, save_file

Tensors = dict[str, torch.Tensor]
# Gives a module's tensors by what follows its name, and the values that they stand for.
Packer = Callable[[torch.Tensor], tuple[Tensors, torch.Tensor]]

PACKERS = models.CACHE / "packers"
LLAMA = families.of("llama", families.LLAMA, intermediate_size=256, num_key_value_heads=4)


def import_part(name: str, *skipped: str) -> Any:
    """Imports a module of PACKERS, but not the packages in `skipped`, which need a GPU's stack."""
    if str(PACKERS) not in sys.path:
        sys.path.append(str(PACKERS))
    for package in skipped:
        if package not in sys.modules:
            sys.modules[package] = importlib.util.module_from_spec(
                importlib.util.find_spec(package)
            )
    return importlib.import_module(name)


def linear(weight: torch.Tensor) -> torch.nn.Linear:
    layer = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False)
    layer.weight.data = weight
    return layer


def by_fp8(weight: torch.Tensor, block: tuple[int, int] | None = (128, 128), **more: Any) -> Any:
    from transformers import FineGrainedFP8Config
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    owner = SimpleNamespace(
        quantization_config=FineGrainedFP8Config(weight_block_size=block, **more)
    )
    rows, columns = weight.shape
    padding = (0, -columns % block[1], 0, -rows % block[0]) if block else (0,) * 4
    codes, scales = (
        Fp8Quantize(owner).convert({"x.weight": torch.nn.functional.pad(weight, padding)}).values()
    )
    values = Fp8Dequantize(owner)._dequantize_one(codes, scales, torch.float32)
    sides = {".weight_scale_inv": scales} if block else {".weight_scale": scales.reshape(())}
    return sides | {".weight": codes[:rows, :columns]}, values[:rows, :columns]


def compressed_scheme(preset: str, **changes: Any) -> Any:
    from compressed_tensors.quantization import preset_name_to_scheme

    scheme = preset_name_to_scheme(preset, ["Linear"])
    scheme.weights = scheme.weights.model_copy(update=changes)
    return scheme


def by_compressed_tensors(weight: torch.Tensor, layout: str, preset: str, **changes: Any) -> Any:
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    scheme = compressed_scheme(preset, **changes)
    groups = weight.unflatten(1, (-1, scheme.weights.group_size or weight.shape[1]))
    whole = generate_gparam(weight.min(), weight.max()) if "nvfp4" in layout else None
    scale, zero = calculate_qparams(groups.amin(-1), groups.amax(-1), scheme.weights, whole)
    state = {"weight": weight.float(), "weight_scale": scale, "weight_zero_point": zero}
    state |= {} if whole is None else {"weight_global_scale": whole}
    compressor = BaseCompressor.get_value_from_registry(layout)
    packed = compressor.compress(state, scheme)
    values = compressor.decompress(packed, scheme)["weight"]
    return {f".{name}": tensor for name, tensor in packed.items()}, values


def levels(weight: torch.Tensor, bits: int, groups: torch.Tensor, symmetric: bool) -> Any:
    """Scales, zero points that take every value, and the weight moved onto their levels."""
    most, shape = 2**bits - 1, (len(weight), int(groups.max()) + 1)
    scales = (weight.abs().max() * (1 + torch.rand(shape)) / most).half().float()
    zeros = torch.full(shape, 2 ** (bits - 1)) if symmetric else torch.randint(most + 1, shape)
    codes = (weight / scales[:, groups] + zeros[:, groups]).round().clamp(0, most)
    return scales, zeros.float(), linear((codes - zeros[:, groups]) * scales[:, groups])


def by_gptq(weight: torch.Tensor, bits: int, group_size: int, sym: bool, **more: Any) -> Any:
    import_part("gptqmodel", "gptqmodel").DEBUG_ON = False
    layers = import_part("gptqmodel.nn_modules.qlinear.torch", "gptqmodel.models")
    rows, columns = weight.shape
    groups = torch.randperm(columns) if more.get("desc_act") else torch.arange(columns)
    groups = (groups // (group_size if group_size > 0 else columns)).int()
    scales, zeros, rounded = levels(weight, bits, groups, sym)
    layer = layers.TorchLinear(bits, group_size, sym, more.get("desc_act", False), columns, rows)
    layer.pack_original(rounded, scales, zeros, groups)
    values = layers.PackableQuantLinear.dequantize_weight(layer).T
    if more.get("checkpoint_format") != "gptq_v2":
        settings = SimpleNamespace(bits=bits, pack_dtype=torch.int32)
        import_part("gptqmodel.utils.model").convert_gptq_v2_to_v1_format_module(layer, settings)
    return {
        f".{name}": getattr(layer, name) for name in ("qweight", "qzeros", "scales", "g_idx")
    }, values


def by_awq(weight: torch.Tensor) -> Any:
    gemm = import_part("awq.modules.linear.gemm", "awq", "awq.modules", "awq.modules.linear")
    scales, zeros, rounded = levels(weight, 4, torch.arange(weight.shape[1]) // 64, False)
    layer = gemm.WQLinear_GEMM.from_linear(rounded, 4, 64, scales=scales.T, zeros=zeros.T)
    values = gemm.dequantize_gemm(layer.qweight, layer.qzeros, layer.scales, 4, 64).T
    return {f".{name}": tensor for name, tensor in layer.state_dict().items()}, values


def by_modelopt(weight: torch.Tensor) -> Any:
    nvfp4 = import_part(
        "modelopt.torch.quantization.qtensor.nvfp4_tensor",
        "modelopt.torch",
        "modelopt.torch.quantization",
        "modelopt.torch.quantization.qtensor",
        "modelopt.torch.quantization.backends",
    )
    codes, scales, whole = nvfp4.NVFP4QTensor.quantize(weight, 16)
    values = codes.dequantize(torch.float32, scale=scales, double_scale=whole, block_sizes={-1: 16})
    sides = {".weight_scale": scales, ".weight_scale_2": whole, ".input_scale": torch.tensor(1.0)}
    return sides | {".weight": codes._quantized_data}, values


def by_bitsandbytes(weight: torch.Tensor, **options: Any) -> Any:
    from bitsandbytes import functional

    codes, state = functional.quantize_4bit(weight, **options)
    sides = {f".weight.{name}": tensor for name, tensor in state.as_dict(packed=True).items()}
    state.dtype = torch.float32
    return sides | {".weight": codes}, functional.dequantize_4bit(codes, state)


def by_int8(weight: torch.Tensor) -> Any:
    from bitsandbytes import functional

    codes, scales, _ = functional.int8_vectorwise_quant(weight.half())
    sides = {".SCB": scales, ".weight_format": torch.tensor(0, dtype=torch.uint8)}
    return sides | {".weight": codes}, functional.int8_vectorwise_dequant(codes, scales)


def by_mlx(weight: torch.Tensor, **options: Any) -> Any:
    import mlx.core as mx
    import numpy as np

    parts = mx.quantize(mx.array(weight.float().numpy()).astype(mx.bfloat16), **options)
    wide = [part.astype(mx.float32) if part.dtype == mx.bfloat16 else part for part in parts]
    values = torch.tensor(np.array(mx.dequantize(*wide, dtype=mx.float32, **options)))
    arrays = [torch.from_numpy(np.array(part)) for part in wide]
    arrays = [array.bfloat16() if array.is_floating_point() else array for array in arrays]
    return dict(zip((".weight", ".scales", ".biases"), arrays, strict=False)), values


def by_gpt_oss(weight: torch.Tensor) -> Any:
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    parts, _ = by_mlx(weight.mT.contiguous(), mode="mxfp4")
    blocks, scales = parts[".weight"].view(torch.uint8).unflatten(-1, (-1, 16)), parts[".scales"]
    return {"_blocks": blocks, "_scales": scales}, convert_moe_packed_tensors(
        blocks, scales, dtype=torch.float32
    )


@dataclass(frozen=True)
class Sample:
    pack: Packer
    settings: Callable[[], dict[str, Any]]
    ggml: str = "f32"  # the type that holds it exactly
    tolerance: float = 0  # where the last bit depends on the order of the products
    family: str | None = None
    takes: tuple[str, ...] = ("_proj.weight",)


def stated(
    pack: Packer, method: str, *more: Any, family: str | None = None, **settings: Any
) -> Sample:
    return Sample(pack, lambda: {"quant_method": method, **settings}, *more, family=family)


def gptq(ggml: str, **settings: Any) -> Sample:
    return stated(partial(by_gptq, **settings), "gptq", ggml, **settings)


def compressed(layout: str, preset: str, *more: Any, **changes: Any) -> Sample:
    def settings() -> dict[str, Any]:
        group = compressed_scheme(preset, **changes).model_dump()
        return {
            "quant_method": "compressed-tensors",
            "format": layout,
            "config_groups": {"g": group},
        }

    return Sample(
        partial(by_compressed_tensors, layout=layout, preset=preset, **changes), settings, *more
    )


def mlx(ggml: str, family: str | None = None, **settings: Any) -> Sample:
    takes = ("_proj.weight", "embed_tokens.weight", "lm_head.weight")
    return Sample(partial(by_mlx, **settings), lambda: settings, ggml, family=family, takes=takes)


ULPS = 2**-21
SAMPLES = {
    "fp8": stated(by_fp8, "fp8", weight_block_size=[128, 128]),
    "fp8-tensor": stated(partial(by_fp8, block=None), "fp8"),
    "fp8-e8m0": stated(partial(by_fp8, scale_fmt="ue8m0"), "fp8", weight_block_size=[128, 128]),
    "deepseek3": stated(
        partial(by_fp8, block=(48, 80)), "fp8", family="deepseek3", weight_block_size=[48, 80]
    ),
    "ct-fp8": compressed("float-quantized", "FP8_DYNAMIC"),
    "ct-int8": compressed("int-quantized", "W8A8", "q8_0"),
    "ct-w4": compressed("pack-quantized", "W4A16", "q4_0"),
    "ct-w4-asym": compressed("pack-quantized", "W4A16_ASYM", "q5_0", group_size=32),
    "ct-w3-asym": compressed("pack-quantized", "W4A16_ASYM", "q4_0", num_bits=3),
    "ct-w8": compressed("pack-quantized", "W8A16", "q8_0"),
    "ct-mxfp4": compressed("mxfp4-pack-quantized", "MXFP4A16", "mxfp4"),
    "ct-nvfp4": compressed("nvfp4-pack-quantized", "NVFP4A16", "f32", 2**-7),
    "modelopt": stated(by_modelopt, "modelopt", "f32", ULPS, quant_algo="NVFP4"),
    "gptq-2-v2": gptq("q4_0", bits=2, group_size=64, sym=False, checkpoint_format="gptq_v2"),
    "gptq-2": gptq("q4_0", bits=2, group_size=64, sym=False),
    "gptq-3": gptq("q4_0", bits=3, group_size=32, sym=False),
    "gptq-4": gptq("q4_0", bits=4, group_size=128, sym=True),
    "gptq-4-asym": gptq("q5_0", bits=4, group_size=32, sym=False),
    "gptq-4-actorder": gptq("f32", bits=4, group_size=32, sym=True, desc_act=True),
    "gptq-8": gptq("q8_0", bits=8, group_size=-1, sym=True),
    "gptq-8-asym": gptq("f32", bits=8, group_size=32, sym=False),
    "awq": stated(by_awq, "awq", "q5_0", bits=4, group_size=64, version="gemm"),
    "bnb-nf4": stated(
        partial(by_bitsandbytes, quant_type="nf4"), "bitsandbytes", load_in_4bit=True
    ),
    "bnb-fp4-double": stated(
        partial(
            by_bitsandbytes,
            quant_type="fp4",
            compress_statistics=True,
            quant_storage=torch.bfloat16,
        ),
        "bitsandbytes",
        "f32",
        ULPS,
        load_in_4bit=True,
    ),
    "bnb-int8": stated(by_int8, "bitsandbytes", "f32", ULPS, load_in_8bit=True),
    "mlx-3": mlx("q4_1", bits=3, group_size=32),
    "mlx-4": mlx("q4_1", bits=4, group_size=64),
    "mlx-5": mlx("q5_1", bits=5, group_size=128),
    "mlx-6": mlx("f32", bits=6, group_size=64),
    "mlx-mxfp4": mlx("mxfp4", bits=4, group_size=32, mode="mxfp4"),
    "mlx-nvfp4": mlx("f32", bits=4, group_size=16, mode="nvfp4"),
    "mlx-mxfp8": mlx("f32", bits=8, group_size=32, mode="mxfp8"),
    "gpt-oss": Sample(
        by_gpt_oss,
        lambda: {"quant_method": "mxfp4"},
        "mxfp4",
        family="gpt-oss",
        takes=("experts.gate_up_proj", "experts.down_proj"),
    ),
}


def make(sample: Sample, dense: Path, folder: Path) -> None:
    shutil.copytree(dense, folder)
    stored, decoded = {}, {}
    torch.manual_seed(1)
    for name, weight in load_file(dense / "model.safetensors").items():
        module, weight = name.removesuffix(".weight"), weight.bfloat16()
        taken = name.endswith(sample.takes)
        parts, decoded[name] = (
            sample.pack(weight) if taken else ({name[len(module) :]: weight}, weight)
        )
        stored |= {module + suffix: part for suffix, part in parts.items()}
    for file, content in (folder / "model.safetensors", stored), (f"{folder}.safetensors", decoded):
        save_file(
            {name: tensor.contiguous().clone() for name, tensor in content.items()},
            file,
            {"format": "pt"},
        )
    settings = sample.settings()
    key = "quantization_config" if "quant_method" in settings else "quantization"
    config = json.loads((folder / "config.json").read_text()) | {key: settings, "dtype": "bfloat16"}
    (folder / "config.json").write_text(json.dumps(config, default=str))


def make_all(home: Path) -> None:
    families.save(LLAMA, home / "dense")
    for name, sample in SAMPLES.items():
        make(sample, families.get(sample.family) if sample.family else home / "dense", home / name)


@cache
def home() -> Path:
    versions = [
        importlib.metadata.version(name) for name in ("compressed-tensors", "bitsandbytes", "mlx")
    ]
    version = hashlib.sha256(Path(__file__).read_bytes() + str(versions).encode()).hexdigest()[:12]
    folder = families.HOME / f"quantized-{version}"
    if not folder.exists():
        partial_folder = families.HOME / "partial-quantized"
        shutil.rmtree(partial_folder, ignore_errors=True)
        peer(sys.executable, __file__, partial_folder, env={"HF_HUB_OFFLINE": "1"})
        partial_folder.rename(folder)
    return folder


if __name__ == "__main__":
    torch.set_num_threads(1)
    make_all(Path(sys.argv[1]))
