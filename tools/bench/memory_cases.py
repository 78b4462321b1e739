"""Memory does not follow the size of a model, or of a tensor."""

from collections.abc import Iterator
from pathlib import Path

import craft
from harness import Row, memory_row, ztconvert


def sparse_gguf(path: str, tensors: int, tensor_bytes: int) -> Path:
    """A file that is mostly holes. Each tensor starts with bytes of its own, so none is shared."""
    offsets = [index * tensor_bytes for index in range(tensors)]
    table = [(f"t{index}", [tensor_bytes // 4096, 1024], 0, b"") for index in range(tensors)]
    model = craft.gguf(path, table, offsets=offsets)
    start = model.stat().st_size
    with model.open("r+b") as file:
        for offset in offsets:
            file.seek(start + offset)
            file.write(craft.noise(64, offset))
        file.truncate(start + tensors * tensor_bytes)
    return model


def cases() -> Iterator[Row]:
    for case, tensors, size in (("20 GB", 320, 1 << 26), ("one tensor of 4 GB", 1, 1 << 32)):
        model = sparse_gguf("m.gguf", tensors, size)
        yield memory_row(f"GGUF → .zt, {case}", ztconvert("--no-sync", model, "out.zt"))
