"""usage: freeze.py ZTCONVERT FOLDER

Makes the files/ of a release, such as v2/files: originals by the real `gguf` and `safetensors`, and
what that release's command stores of them in a new form. Run it with the peers' Python.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import save_file

V1 = """
original/model.gguf stored/gguf.zt
--encode zt.zstd-seekable/1 --align 4096 original/model.gguf stored/zstd.zt
--max-shard-size 200 --align 4096 original/model.gguf stored/sharded.zt
--max-shard-size 200 original/model.gguf stored/split.gguf
original/plain.gguf stored/gguf.safetensors
--encode ztconvert.planes/1 --align 4096 original/folder stored/planes.zt
original/folder stored/folder.gguf
original/folder stored/folder.safetensors
--quantize mx --align 4096 original/fp4.safetensors stored/mx.zt
stored/mx.zt stored/mx.safetensors
--to icechunk -o tag=gguf original/model.gguf stored/repo
--to icechunk -o tag=mx stored/mx.zt stored/repo
--to icechunk -o tag=folder -o codec=zstd -o chunk-size=4KiB original/folder stored/repo
"""
V2 = """
--to icechunk -o tag=gguf original/model.gguf stored/repo
--to icechunk -o tag=mx --quantize mx original/fp4.safetensors stored/repo
--to icechunk -o tag=folder -o chunk-size=4KiB original/folder stored/repo
--to icechunk -o codec=zstd original/checkpoint stored/run
--limit string_bytes=1000 --align 4096 --encode zt.zstd-seekable/1 original/checkpoint stored/run.zt
--quantize ztconvert.scaled/1,method=mxfp4 --align 4096 original/fp4.safetensors stored/scaled.zt
original/plain.gguf stored/gguf.pt
original/plain.gguf stored/gguf.npz
"""
CALLS = {"v1": V1, "v2": V2}


def write_gguf(path, quantized):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_token_list(["a", "\u00e9"])
    writer.add_token_scores([float("nan"), -1.5])
    writer.add_int8("my.small", -3)
    writer.add_bool("my.flag", True)
    embedding = np.arange(256, dtype=np.float32).reshape(4, 64)
    if quantized:
        kind = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor("token_embd.weight", gguf.quantize(embedding, kind), raw_dtype=kind)
    else:
        writer.add_tensor("token_embd.weight", embedding.astype(np.float16))
    writer.add_tensor("output_norm.weight", embedding[0])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_folder(folder):
    folder.mkdir()
    weights = np.random.default_rng(1).normal(size=(64, 64)).astype(np.float16)
    shards = [{"layers.0/w": weights}, {"ids": np.arange(5, dtype=np.int32)}]
    places = {}
    for number, tensors in enumerate(shards, 1):
        name = f"model-{number:05}-of-00002.safetensors"
        save_file(tensors, folder / name, metadata={"format": "pt"})
        places |= dict.fromkeys(tensors, name)
    index = {"metadata": {"total_size": weights.nbytes + 20}, "weight_map": places}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2) + "\n")
    (folder / "config.json").write_text('{"model_type": "llama", "num_hidden_layers": 1}\n')


def write_checkpoint(folder):
    """Its state is too large for a repository's attribute, and under a low limit for a file's."""
    folder.mkdir()
    save_file({"w": np.float32([1, 2])}, folder / "model.safetensors", metadata={"format": "pt"})
    (folder / "trainer_state.json").write_text('{"global_step": 3}\n')
    (folder / "optimizer 1.pt").write_text("".join(f"{i % 100:4}" for i in range(17_000)))


def main():
    command = Path(sys.argv[1]).resolve()
    calls = CALLS[Path(sys.argv[2]).resolve().parent.name]
    for name in ("original", "stored"):
        Path(sys.argv[2], name).mkdir(parents=True)
    os.chdir(sys.argv[2])
    write_gguf("original/model.gguf", quantized=True)
    write_gguf("original/plain.gguf", quantized=False)
    write_folder(Path("original/folder"))
    write_checkpoint(Path("original/checkpoint"))
    # Every one of these is a value of FP4, so quantizing them loses nothing.
    exact = np.tile(np.float32([0, 0.5, -1, 1.5, 2, -3, 4, 6]), 8).reshape(2, 32)
    save_file({"w": exact}, "original/fp4.safetensors")
    stack = np.arange(16, dtype=np.float32).reshape(2, 2, 4)
    save_file({"blk.0.ffn_up_exps.weight": stack}, "original/experts.safetensors")
    save_file({"w": np.float32([1, 2])}, "original/vector.safetensors")
    for line in calls.strip().splitlines():
        subprocess.run([command, "--quiet", *line.split()], check=True)


main()
