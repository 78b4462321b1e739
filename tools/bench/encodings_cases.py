"""ztconvert.planes/1 beside ZipNN. Ours is a whole command on files; theirs is a call in memory."""

from collections.abc import Iterator
from pathlib import Path

import models
from harness import Row, memory_row, race, remove_outputs, run, warm, ztconvert
from zipnn import ZipNN
from zt_blobs import blobs

THREADS = 2


def beside_zipnn(name: str, source: Path, dtype: str, charted: bool) -> Iterator[Row]:
    warm(source)
    raw = source.read_bytes()
    weights = memoryview(raw)[8 + int.from_bytes(raw[:8], "little") :]
    peer = ZipNN(input_format="byte", bytearray_dtype=dtype, threads=THREADS)
    spare = bytearray(weights)
    compressed = peer.compress(spare)
    results: list[object] = []  # kept, so that freeing them is not timed

    def reset() -> None:
        spare[:] = weights  # ZipNN rearranges its input in place
        results.clear()
        remove_outputs()

    encode = ztconvert("--threads", THREADS, "--encode", "planes", "--no-sync", source)
    run([*encode, "--force", "m.zt"])
    stored = sum(len(blob) for _, blob in blobs("m.zt").values())
    yield Row(f"{name}: planes, size", "ZipNN", stored / 2**20, len(compressed) / 2**20, 1, "MiB")

    times = race(
        {
            "encode": [*encode, "out.zt"],
            "compress": lambda: results.append(peer.compress(spare)),
            "verify": ztconvert("verify", "--threads", THREADS, "m.zt"),
            "decompress": lambda: results.append(peer.decompress(compressed)),
        },
        before=reset,
    )
    case = f"{name}: `--encode planes --no-sync`"
    yield Row(case, "ZipNN's compress", times["encode"], times["compress"], 0.5, charted=charted)
    yield Row(f"{name}: `verify`", "ZipNN's decompress", times["verify"], times["decompress"], 0.5)
    yield memory_row(case, [*encode, "out.zt"])


def cases() -> Iterator[Row]:
    smol, gpt2 = models.hub_folder(), models.hub_folder("openai-community/gpt2")
    yield from beside_zipnn("SmolLM2 bf16", smol / "model.safetensors", "bfloat16", charted=True)
    yield from beside_zipnn("GPT-2 f32", gpt2 / "model.safetensors", "float32", charted=False)
