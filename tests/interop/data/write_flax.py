"""Writes flax_model.msgpack with Flax itself, which is too large to install for every test run."""

import importlib
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np


def tree() -> dict[str, Any]:
    values = np.arange(-11, 13).reshape(4, 6) / 4
    dense = {"kernel": values.astype(np.float32), "bias": values[0].astype(ml_dtypes.bfloat16)}
    others = {"mask": values[1] > -1, "count": np.array(3, np.int32), "none": np.zeros((0, 2))}
    return {
        "params": {"Dense_0": dense, "codes": values[2].astype(ml_dtypes.float8_e4m3fn)},
        "state": [others, {"rate": 0.5, "best": np.float32(0.25), "offset": np.int16(-300)}],
        "step": 7,
        "phase": 1 + 2j,
    }


if __name__ == "__main__":
    serialization: Any = importlib.import_module("flax.serialization")
    serialization.MAX_CHUNK_SIZE = 8  # so that the kernel has twelve chunks
    Path(__file__).with_name("flax_model.msgpack").write_bytes(serialization.to_bytes(tree()))
