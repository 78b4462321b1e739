"""Into and out of an Icechunk repository, beside cp and beside the icechunk and zarr packages."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import icechunk
import models
import numpy as np
import zarr
from harness import ROUNDS, Row, memory_row, race, run, warm, ztconvert
from zarr.codecs import ZstdCodec

ZSTD_LEVEL = 3  # zarr's default
PEER = "`icechunk` and `zarr`"


def peer_write(source: Path, path: str) -> None:
    """Every tensor is bfloat16, which zarr takes as uint16. The chunks are zarr's own choice."""
    content = np.memmap(source, mode="r")
    start = 8 + int(content[:8].view("<u8")[0])
    header = json.loads(content[8:start].tobytes())
    header.pop("__metadata__", None)
    repository = icechunk.Repository.create(icechunk.local_filesystem_storage(path))
    with repository.transaction("main", message="weights") as store:
        for name, entry in header.items():
            begin, end = entry["data_offsets"]
            data = content[start + begin : start + end].view("<u2").reshape(entry["shape"])
            zarr.create_array(store, name=name, data=data, compressors=ZstdCodec(level=ZSTD_LEVEL))


def peer_read(path: str) -> None:
    repository = icechunk.Repository.open(icechunk.local_filesystem_storage(path))
    group = zarr.open_group(repository.readonly_session("main").store, mode="r")
    with Path("out").open("wb") as out:
        for _, array in group.arrays():
            out.write(np.asarray(array[...]).data)


def to_repository(source: Path, path: str, *options: str) -> list[object]:
    return ztconvert("--no-sync", "--to", "icechunk", *options, source, path)


def uncompressed(source: Path) -> Iterator[Row]:
    run(to_repository(source, "repo"))
    jobs = {
        "Safetensors → Icechunk": to_repository(source, "out"),
        "Icechunk → Safetensors": ztconvert("--no-sync", "repo", "out.safetensors"),
    }
    times = race({**jobs, "cp": ["cp", source, "out"]})
    for name, command in jobs.items():
        yield Row(f"{name}, `--no-sync`", "`cp`", times[name], times["cp"], 1, charted=True)
        yield memory_row(name, command)
    shutil.rmtree("repo")


def compressed(source: Path) -> Iterator[Row]:
    """Both readers get the repository that the packages wrote."""
    peer_write(source, "repo")
    write = to_repository(source, "out", "-o", "codec=zstd", "-o", f"level={ZSTD_LEVEL}")
    read = ztconvert("--no-sync", "repo", "out.safetensors")
    for name, ours, theirs in (
        ("Safetensors → Icechunk with zstd", write, lambda: peer_write(source, "out")),
        ("Icechunk with zstd → Safetensors", read, lambda: peer_read("repo")),
    ):
        times = race({"ours": ours, "theirs": theirs}, min(ROUNDS, 2))
        yield Row(f"{name}, `--no-sync`", PEER, times["ours"], times["theirs"], 1)
        yield memory_row(name, ours)
    shutil.rmtree("repo")


def cases() -> Iterator[Row]:
    icechunk.set_logs_filter("error")
    source = models.get("large.safetensors")
    warm(source)
    yield from uncompressed(source)
    yield from compressed(source)
