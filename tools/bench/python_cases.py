"""The wheel's package beside the ztensor and safetensors packages, and the serial share on Ray.

Each side runs in a process of its own and times itself, after its imports.
"""

import math
import time
from collections.abc import Iterator
from pathlib import Path

import models
import wheel_package
from harness import ROUNDS, Row, remove_outputs, run, warm, ztconvert

TIMED = """
import sys, time
import numpy as np
{prepare}
start = time.perf_counter()
result = {work}
print(time.perf_counter() - start, result)
"""
TOUCH = "sum(int({bytes}[::4096].sum()) for each in {tensors})"
NUMPY_BYTES = "each.reshape(-1).view(np.uint8)"
TORCH_BYTES = "each.view(-1).view(torch.uint8).numpy()"
STATE = "state = {k: v.clone() for k, v in safetensors.torch.load_file(sys.argv[1]).items()}"
TORCH = "import torch, safetensors.torch, ztconvert"


def best_of(path: Path, *sides: tuple[str, str]) -> list[float]:
    """Each side is what it prepares and the expression that is timed. They must give the same."""
    best, results = [math.inf] * len(sides), set()
    warm(path)
    for turn in range(ROUNDS):
        for side in [*range(len(sides))][:: -1 if turn % 2 else 1]:
            remove_outputs()
            prepare, work = sides[side]
            script = TIMED.format(prepare=prepare, work=work)
            seconds, result = wheel_package.run(script, path).split()
            best[side] = min(best[side], float(seconds))
            results.add(result)
    if len(results) != 1:
        raise RuntimeError(f"the sides disagree about {path}: {results}")
    return best


def load_row(name: str, path: Path) -> Row:
    ours = TOUCH.format(bytes=NUMPY_BYTES, tensors="ztconvert.load(sys.argv[1]).values()")
    theirs = TOUCH.format(bytes="np.frombuffer(source[each], np.uint8)", tensors="source").join(
        ["(lambda source: ", ")(ztensor.open(sys.argv[1]))"]
    )
    a, b = best_of(path, ("import ml_dtypes, ztconvert", ours), ("import ztensor", theirs))
    return Row(f"Python: `load` of {name}, warm", "`ztensor`", a, b, 1)


def torch_rows(path: Path) -> Iterator[Row]:
    loads = ["ztconvert.load(sys.argv[1], 'torch')", "safetensors.torch.load_file(sys.argv[1])"]
    sides = [(TORCH, TOUCH.format(bytes=TORCH_BYTES, tensors=f"{x}.values()")) for x in loads]
    a, b = best_of(path, *sides)
    yield Row("Python: `load` for PyTorch, warm", "`safetensors`", a, b, 1)

    ours = "ztconvert.save(state, 'out.safetensors', no_sync=True) and None"
    theirs = "safetensors.torch.save_file(state, 'out.safetensors')"
    a, b = best_of(path, (f"{TORCH}\n{STATE}", ours), (f"{TORCH}\n{STATE}", theirs))
    yield Row("Python: `save` with `no_sync`", "`safetensors`", a, b, 1)


def serial_share_row(path: Path) -> Row:
    """The steps of ztconvert.ray.convert, in one process. At 1 in 63, 64 nodes are half used."""
    native = wheel_package.package()._native
    words = ["--quantize=q4_k_m", "--max-shard-size=100M", "--threads=1", str(path), "out.gguf"]
    serial = tasks = math.inf
    for _ in range(2):
        remove_outputs()
        start = time.perf_counter()
        plan = native.Plan(words, [])
        plan.fingerprint()
        planned = time.perf_counter()
        files = range(len(plan.report()["files"]))
        receipts = [native.Plan(words, []).write(file) for file in files]
        written = time.perf_counter()
        plan.publish(receipts)
        serial = min(serial, planned - start + time.perf_counter() - written)
        tasks = min(tasks, written - planned)
    return Row("Ray: plan and publish `q4_k_m`", "its tasks, on one core", serial, tasks, 1 / 63)


def cases() -> Iterator[Row]:
    gguf, safetensors = models.get("large.gguf"), models.get("large.safetensors")
    run(ztconvert(gguf, "m.zt"))
    for name, path in {".zt": Path("m.zt"), "GGUF": gguf, "Safetensors": safetensors}.items():
        yield load_row(name, path)
    yield from torch_rows(safetensors)
    [seconds] = best_of(gguf, ("", "__import__('ztconvert') and None"))
    yield Row("Python: `import ztconvert`, beyond NumPy", "the budget", seconds, 0.02, 1)
    yield serial_share_row(gguf)
