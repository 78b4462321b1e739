"""An input past a default limit is refused before it costs memory."""

import json
import struct
from pathlib import Path

import oversized
import pytest
from command import BINARY, execute, refused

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
