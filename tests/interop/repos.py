"""The Icechunk repository `repo` in the working folder, through the packages and the command."""

import craft
import icechunk
import numpy as np
import zarr
from command import cat, tensors

icechunk.set_logs_filter("error")

VALUES = np.arange(35, dtype=np.float32).reshape(7, 5) / 4


def storage():
    return icechunk.local_filesystem_storage("repo")


def create(**options):
    return icechunk.Repository.create(storage(), **options)


def repository(**options):
    return icechunk.Repository.open(storage(), **options)


def root(repo=None, **ref):
    session = (repo or repository()).readonly_session(**(ref or {"branch": "main"}))
    return zarr.open_group(session.store, mode="r")


def messages(branch="main"):
    return [commit.message for commit in repository().ancestry(branch=branch)]


def assert_reads_as_zarr(*options, **ref):
    members = root(**ref).members(max_depth=None)
    arrays = {name: node for name, node in members if isinstance(node, zarr.Array)}
    listed = tensors("repo", *options)
    assert {name: tuple(entry["shape"]) for name, entry in listed.items()} == {
        name: array.shape for name, array in arrays.items()
    }
    for name, array in arrays.items():
        little_endian = array.dtype.newbyteorder("<")
        assert cat("repo", name, *options) == np.asarray(array[...], little_endian).tobytes(), name


def model(path="m.safetensors", **seeds):
    """A tensor of 200,000 bytes for each keyword, which its name and seed decide."""
    content = [(n, "U8", [200_000], craft.noise(200_000, (n, seed))) for n, seed in seeds.items()]
    return craft.safetensors(path, content)


def commit(source, *options, **sink):
    pairs = [word for k, v in sink.items() for word in ("-o", f"{k.replace('_', '-')}={v}")]
    return ("--to", "icechunk", "--no-sync", *options, *pairs, source, "repo")
