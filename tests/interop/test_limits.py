"""An input past a default limit is refused before it costs memory."""

import json
import re
import struct
from pathlib import Path

import numpy as np
import oversized
import pytest
import repos
import torch
import zarr
from command import BINARY, cat, execute, ok, refused, tensors

CAPPED = ("prlimit", f"--as={256 << 20}", BINARY)
LIFTED = [f"--limit={name}=1T" for name in oversized.PAST]


@pytest.mark.parametrize(("suffix", "limit"), list(oversized.cases()))
def test_the_refusal_names_the_flag_and_fits_in_256_mib(suffix, limit):
    path = oversized.make(suffix, limit)
    error = json.loads(execute(*CAPPED, "ls", "--json", path).expect(1).stdout)["error"]
    path.unlink()
    assert (error["kind"], error["path"]) == ("LimitExceeded", str(path))
    assert f"--limit {limit}=" in error["message"]


def test_no_flag_lifts_the_cap_on_a_safetensors_header():
    size = 100_000_008
    path = oversized.write(Path("m.safetensors"), [struct.pack("<Q", size), b"{}", size])
    error = refused("ls", path, *LIFTED)
    assert error["kind"] == "Malformed" and "allows 100000000" in error["message"]


def test_no_flag_lifts_the_cap_on_a_zt_manifest():
    path = oversized.write(Path("m.zt"), oversized.zt("metadata_bytes", 18))
    assert refused("ls", path, *LIFTED)["rule"] == "ManifestTooLarge"


def stride_zero():
    torch.save({f"t{i}": torch.ones(1).expand(1 << 27) for i in range(400)}, "m.pt")
    return "m.pt"


def tied_names():
    weight = torch.ones(1 << 20)
    torch.save({f"t{i}": weight for i in range(400)}, "m.pt")
    return "m.pt"


def never_written():
    with repos.create().transaction("main", message="empty") as store:
        for i in range(400):
            zarr.create_array(store, name=f"t{i}", shape=(1 << 27,), chunks=(1 << 20,), dtype="f4")
    return "repo"


@pytest.mark.parametrize("make", [stride_zero, tied_names, never_written])
def test_the_sum_that_a_checkpoint_expands_to_is_limited_and_it_still_lists(make):
    path = make()
    assert len(tensors(path)) == 400
    message = refused("--dry-run", path, "out.safetensors")["message"]
    enough = int(re.search(r"--limit expanded_bytes=(\d+)", message)[1])
    ok("--dry-run", f"--limit=expanded_bytes={enough}", path, "out.safetensors")
    refused("--dry-run", f"--limit=expanded_bytes={enough - 1}", path, "out.safetensors")


def test_shared_weights_and_compressed_chunks_use_none_of_that_limit():
    weight = torch.randint(4, (512, 1024)).float()
    torch.save({f"layer{i}": weight for i in range(24)}, "m.pt")
    ok("--limit=expanded_bytes=0", "--no-sync", "m.pt", "m.zt")
    ok("--limit=expanded_bytes=0", "--include=layer0", *repos.commit("m.zt", codec="zstd"))
    assert cat("--limit=expanded_bytes=0", "repo", "layer0") == weight.numpy().tobytes()


def test_a_row_of_chunks_is_limited_as_scratch():
    values = np.ones((4096, 2048), np.float32)
    with repos.create().transaction("main", message="tall") as store:
        zarr.create_array(store, name="w", data=values, chunks=(4096, 64))
    error = refused("--limit=scratch_bytes=31MiB", "repo", "out.zt")
    assert error["kind"] == "LimitExceeded" and "--limit scratch_bytes=" in error["message"]
    assert cat("--limit=scratch_bytes=32MiB", "repo", "w") == values.tobytes()
