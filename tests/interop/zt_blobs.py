"""The stored bytes of a .zt file's tensors, found without ztconvert."""

import struct
from pathlib import Path

import cbor2


def blobs(path: str) -> dict[str, tuple[int, bytes]]:
    """Each tensor's offset and stored bytes, from the manifest."""
    raw = Path(path).read_bytes()
    start, size = struct.unpack("<QQ", raw[-40:-24])
    objects = cbor2.loads(raw[start : start + size])["objects"]
    places = {name: entry["parts"]["data"]["blob"] for name, entry in objects.items()}
    return {name: (at, raw[at : at + length]) for name, (at, length) in places.items()}
