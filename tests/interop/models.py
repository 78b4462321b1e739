"""Real and large models to test on, made once and kept in the cache folder.

As a command: `models.py NAME` prints the path of one of MAKERS, making it first if need be.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

import gguf
import ml_dtypes
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file, save_file

CACHE = Path(os.environ.get("ZT_PEERS", Path.home() / ".cache/ztconvert-peers"))
LLAMA = CACHE / "llama"
REFERENCE = CACHE / "cargo/bin/zt"

LAYER_NAMES = {
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


@cache
def hub_folder(name: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> Path:
    """A model as the hub client leaves it: a folder of symbolic links."""
    wanted = ["*.json", "model.safetensors", "merges.txt"]
    where = CACHE / "hub"
    return Path(
        snapshot_download(name, cache_dir=where, allow_patterns=wanted, ignore_patterns=["*/*"])
    )


def start_llama(path: Path, config: dict) -> gguf.GGUFWriter:
    """A writer that holds a llama-style model's keys and SmolLM2's tokenizer."""
    folder = hub_folder()
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    control = {token["id"] for token in tokenizer["added_tokens"]}
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    out = gguf.GGUFWriter(path, "llama")
    out.add_name("SmolLM2")
    out.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(vocabulary, key=vocabulary.get))
    out.add_token_types([3 if i in control else 1 for i in range(len(vocabulary))])
    out.add_token_merges(merges)
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    out.add_chat_template(settings["chat_template"])
    return out


def finish_llama(out: gguf.GGUFWriter, tensors: Iterator[tuple[str, np.ndarray]]) -> None:
    for name, values in tensors:
        if values.ndim == 1:
            out.add_tensor(name, values.astype(np.float32))
        else:
            out.add_tensor(name, values.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def real_bf16(path: Path) -> None:
    """SmolLM2-135M as a GGUF that llama.cpp runs (270 MB)."""
    config = json.loads((hub_folder() / "config.json").read_text())
    weights = load_file(hub_folder() / "model.safetensors")
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}

    def tensors() -> Iterator[tuple[str, np.ndarray]]:
        yield "token_embd.weight", weights["model.embed_tokens.weight"]
        for layer in range(config["num_hidden_layers"]):
            for theirs, ours in LAYER_NAMES.items():
                w = weights[f"model.layers.{layer}.{theirs}.weight"]
                if ours in heads:  # llama.cpp rotates neighbouring rows, not the halves of a head
                    w = w.reshape(heads[ours], 2, -1, w.shape[1]).swapaxes(1, 2).reshape(w.shape)
                yield f"blk.{layer}.{ours}.weight", w
        yield "output_norm.weight", weights["model.norm.weight"]

    finish_llama(start_llama(path, config), tensors())


def real_q4_k_m(path: Path) -> None:
    """The same through llama-quantize. Rows of 576 fall back to q5_0 and q8_0."""
    command = [LLAMA / "bin/llama-quantize", get("real-bf16.gguf"), path, "q4_k_m"]
    subprocess.run(command, check=True, capture_output=True)


def large_tensors(layers: int) -> Iterator[tuple[str, np.ndarray]]:
    """Width 2048, filled with SmolLM2's weights from random offsets. It predicts nothing."""
    weights = load_file(hub_folder() / "model.safetensors")
    pool = np.concatenate([w.ravel() for w in weights.values() if w.ndim == 2])
    assert pool.dtype == ml_dtypes.bfloat16
    random = np.random.default_rng(1)

    def draw(*shape: int) -> np.ndarray:
        count = int(np.prod(shape))
        start = random.integers(pool.size - count)
        return pool[start : start + count].reshape(shape)

    wide, inner = 2048, 5632
    shapes = [(wide,), (wide, wide), (256, wide), (256, wide), (wide, wide), (wide,)]
    shapes += [(inner, wide), (inner, wide), (wide, inner)]
    yield "token_embd.weight", draw(49152, wide)
    for layer in range(layers):
        for name, shape in zip(LAYER_NAMES.values(), shapes, strict=True):
            yield f"blk.{layer}.{name}.weight", draw(*shape)
    yield "output_norm.weight", draw(wide)


def large_config(layers: int) -> dict:
    config = json.loads((hub_folder() / "config.json").read_text())
    config |= {"num_hidden_layers": layers, "hidden_size": 2048, "intermediate_size": 5632}
    return config | {"num_attention_heads": 32, "num_key_value_heads": 4, "head_dim": 64}


def large_gguf(path: Path, layers: int = 22) -> None:
    finish_llama(start_llama(path, large_config(layers)), large_tensors(layers))


def large_folder(path: Path, layers: int = 22) -> None:
    """The weights of large.gguf under Transformers' names, beside SmolLM2's tokenizer."""
    blocks = [f"layers.{layer}.{name}" for layer in range(layers) for name in LAYER_NAMES]
    modules = zip(["embed_tokens", *blocks, "norm"], large_tensors(layers), strict=True)
    path.mkdir(exist_ok=True)
    for file in hub_folder().glob("*.json"):
        shutil.copyfile(file, path / file.name)
    (path / "config.json").write_text(json.dumps(large_config(layers), indent=2))
    weights = {f"model.{module}.weight": values for module, (_, values) in modules}
    save_file(weights, path / "model.safetensors", {"format": "pt"})


def measure_importance(model: Path, path: Path, *options: str, chunks: int = 4) -> None:
    """Runs llama-imatrix over a few pages of Python's documentation."""
    text = path.with_suffix(".txt")
    text.write_text(topics["specialnames"][:6000])
    command = [LLAMA / "bin/llama-imatrix", "-m", model, "-f", text, "-o", path, *options]
    subprocess.run(
        [*command, "-c", "128", "--chunks", str(chunks)], check=True, capture_output=True
    )
    text.unlink()


MAKERS: dict[str, Callable[[Path], None]] = {
    "real-bf16.gguf": real_bf16,
    "real-q4_k_m.gguf": real_q4_k_m,
    "medium.gguf": lambda path: large_gguf(path, layers=3),  # 470 MB
    "medium-imatrix.gguf": lambda path: measure_importance(get("medium.gguf"), path),
    "large.gguf": large_gguf,  # 2.1 GB
    "large-folder": large_folder,
    "large.safetensors": lambda path: save_file(dict(large_tensors(22)), path, {"format": "pt"}),
}


def get(name: str) -> Path:
    path = CACHE / "models" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name("partial-" + name)
        MAKERS[name](partial)
        partial.rename(path)
    return path


if __name__ == "__main__":
    print(get(sys.argv[1]))
