"""Converting from PyTorch, NumPy, ONNX and HDF5, beside the reference."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py
import models
import numpy as np
import onnx
import torch
from harness import ROUNDS, Row, memory_row, race, warm, ztconvert
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.float32]]

# Of 8 MiB each.
TENSORS = int(os.environ.get("ZT_BENCH_TENSORS", "60"))


def save_pytorch(path: Path, arrays: Arrays) -> None:
    torch.save({name: torch.from_numpy(array) for name, array in arrays.items()}, path)


def save_npz(save: Callable[..., None], path: Path, arrays: Arrays) -> None:
    save(path, **arrays)


def save_onnx(path: Path, arrays: Arrays) -> None:
    tensors = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], tensors)), path)


def save_hdf5(path: Path, arrays: Arrays, **options: object) -> None:
    # The reference misreads a header at an odd address, as after a compressed chunk.
    with h5py.File(path, "w", alignment_threshold=1, alignment_interval=8) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


SAVERS: dict[str, tuple[str, Callable[[Path, Arrays], None]]] = {
    "PyTorch": ("m.pt", save_pytorch),
    "npz": ("m.npz", partial(save_npz, np.savez)),
    "Deflated npz": ("m.npz", partial(save_npz, np.savez_compressed)),
    "ONNX": ("m.onnx", save_onnx),
    "HDF5": ("m.h5", save_hdf5),
    "HDF5 with deflate and shuffle": ("m.h5", partial(save_hdf5, compression=1, shuffle=True)),
}


def cases() -> Iterator[Row]:
    random = np.random.default_rng(0)
    arrays = {f"t{i}": random.standard_normal((1024, 2048), np.float32) for i in range(TENSORS)}
    for case, (name, save) in SAVERS.items():
        path = Path(name)
        save(path, arrays)
        warm(path)
        ours = ztconvert("--allow-loss", "graph", path, "out.zt")
        theirs = [models.REFERENCE, "convert", path, "out.zt"]
        times = race({"ours": ours, "theirs": theirs}, min(ROUNDS, 3))
        yield Row(f"{case} → .zt", "`zt convert`", times["ours"], times["theirs"], 1)
        yield memory_row(f"{case} → .zt", ours)
        path.unlink()
