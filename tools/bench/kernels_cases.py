"""The ggml kernels on one core beside libggml-base, and a whole recipe beside llama-quantize."""

import ctypes as c
import os
from collections.abc import Callable, Iterator
from functools import partial

import craft
import ggml
import models
import numpy as np
from command import cat
from ggml_plugin import Layout, layouts
from harness import ROUNDS, Row, memory_row, race, warm, ztconvert

# How many times as fast as ggml a kernel must be, where that is not twice to encode, five times to
# encode with importance, and once to decode.
K_TYPES = ("q2_k", "q3_k", "q4_k", "q5_k", "q6_k")
IQ_TYPES = ("iq1_m", "iq2_s", "iq3_xxs", "iq3_s", "iq4_nl", "iq4_xs")
ENCODE_FACTORS = dict.fromkeys(K_TYPES + IQ_TYPES, 5)
DECODE_FACTORS = dict.fromkeys(("q5_0", "q5_1", "q6_k", "iq3_s"), 3)
# A slab that stays in the second-level cache, as the host's do.
ROWS, COLUMNS = 128, 1024


def compare(
    case: str, ours: Callable[[], object], theirs: Callable[[], object], factor: int, rounds: int
) -> Row:
    times = race({"ours": ours, "theirs": theirs}, rounds, before=lambda: None)
    scale = 1e9 / (ROWS * COLUMNS)
    figures = times["ours"] * scale, times["theirs"] * scale
    return Row(case, "libggml-base", *figures, 1 / factor, "ns a weight")


def one_type(name: str, layout: Layout, weights: np.ndarray) -> Iterator[Row]:
    """Each type is decoded from what it was encoded to."""
    type_id = ggml.IDS[name]
    count = weights.size // craft.GGML_TYPES[type_id][1]
    blocks = c.create_string_buffer(count * craft.GGML_TYPES[type_id][2])
    parts = (c.c_void_p * 1)(c.addressof(blocks))
    values = weights.ctypes.data
    # ggml takes up to 0.2 s for a slab of an IQ type, and its first call builds tables.
    rounds = min(ROUNDS, 3) if name.startswith("iq") else 3 * ROUNDS
    chunk = partial(ggml.library().ggml_quantize_chunk, type_id, values, blocks, 0, ROWS, COLUMNS)
    if layout.quantize_blocks:
        ours = partial(layout.quantize_blocks, layout.self, values, count, parts)
        factor = ENCODE_FACTORS.get(name, 2)
        yield compare(f"Encode {name}", ours, partial(chunk, None), factor, rounds)

    if kernel := layout.quantize_blocks_weighted or layout.quantize_rows_weighted:
        columns = np.random.default_rng(0).lognormal(size=COLUMNS).astype(np.float32)
        importance = np.tile(columns, ROWS)
        sizes = (count,) if layout.quantize_blocks_weighted else (ROWS, COLUMNS)
        ours = partial(kernel, layout.self, values, importance.ctypes.data, *sizes, parts)
        theirs = partial(chunk, columns.ctypes.data)
        yield compare(f"Encode {name} with importance", ours, theirs, 5, rounds)

    out = np.empty_like(weights)
    ours = partial(layout.dequantize_blocks, layout.self, parts, count, out.ctypes.data)
    to_float = ggml.library().ggml_get_type_traits(type_id).contents.to_float
    theirs = partial(to_float, blocks, out.ctypes.data, out.size)
    yield compare(f"Decode {name}", ours, theirs, DECODE_FACTORS.get(name, 1), 30 * ROUNDS)


def whole_recipe() -> Iterator[Row]:
    model, threads = models.get("medium.gguf"), len(os.sched_getaffinity(0))
    ours = ztconvert("--quantize", "q4_k_m", "--no-sync", "--threads", threads, model, "out.gguf")
    theirs = [models.LLAMA / "bin/llama-quantize", model, "out.gguf", "q4_k_m", threads]
    warm(model)
    times = race({"ours": ours}, min(ROUNDS, 3)) | race({"theirs": theirs}, 1)
    case = "`--quantize q4_k_m`"
    yield Row(case, "`llama-quantize`", times["ours"], times["theirs"], 1 / 5, charted=True)
    yield memory_row(case, ours, 128)


def cases() -> Iterator[Row]:
    yield from whole_recipe()
    real = cat(models.get("real-bf16.gguf"), "blk.3.ffn_down.weight", "--as", "f32")
    weights = np.frombuffer(real, np.float32, ROWS * COLUMNS).copy()
    for name, layout in layouts().items():
        if name not in ggml.NOT_DECODED:
            yield from one_type(name, layout, weights)
