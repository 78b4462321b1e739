"""Files that are whole and valid, but just past one of the default limits."""

import ctypes
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

PAST = {
    "tensors": 1_000_001,
    "keys": 1_000_001,
    "string_bytes": (64 << 20) + 1,
    "array_items": (1 << 24) + 1,
    "metadata_bytes": 5,  # strings of LONG bytes
    "rank": 65,
    "depth": 33,
}
LONG = 60 << 20

Pieces = list[bytes | int]  # a number stands for that many zeros, which take no room on the disk


def repeated(before: bytes, after: bytes, count: int) -> bytes:
    """Entries whose names are numbers of seven digits."""
    return before + (after + before).join(b"%07d" % i for i in range(count)) + after


def write(path: Path, pieces: Pieces) -> Path:
    with path.open("wb") as file:
        for piece in pieces:
            if isinstance(piece, int):
                file.seek(piece, 1)
            else:
                file.write(piece)
        file.truncate()
    return path


def gguf(limit: str, count: int) -> Pieces:
    pack = struct.pack
    name, u8, text, array = pack("<Q", 7), 0, 8, 9
    key = name + b"a.value"

    def head(tensors: int, keys: int) -> bytes:
        return b"GGUF" + pack("<IQQ", 3, tensors, keys)

    if limit == "tensors":
        return [head(count, 0), repeated(name, pack("<IQIQ", 1, 0, 0, 0), count), 64]
    if limit == "keys":
        return [head(0, count), repeated(name, pack("<IB", u8, 1), count)]
    if limit == "string_bytes":
        return [head(0, 1), key, pack("<IQ", text, count), count]
    if limit == "array_items":
        return [head(0, 1), key, pack("<IIQ", array, u8, count), count]
    if limit == "metadata_bytes":
        strings: Pieces = [pack("<Q", LONG), LONG]
        return [head(0, 1), key, pack("<IIQ", array, text, count), *strings * count]
    if limit == "rank":
        return [head(1, 0), key, pack(f"<I{count}QIQ", count, *[1] * count, 0, 0), 64]
    return [head(0, 1), key, pack("<I", array), pack("<IQ", array, 1) * (count - 1), 12]


def safetensors(limit: str, count: int) -> Pieces:
    def entry(shape: bytes) -> bytes:
        return b'":{"dtype":"U8","shape":[%s],"data_offsets":[0,0]},' % shape

    def metadata(entries: bytes) -> bytes:
        return b'"__metadata__":{%s},' % entries

    entries: dict[str, Callable[[], bytes]] = {
        "tensors": lambda: repeated(b'"', entry(b"0"), count),
        "keys": lambda: metadata(repeated(b'"', b'":"v",', count)[:-1]),
        "string_bytes": lambda: metadata(b'"a":"%s"' % (b"x" * count)),
        "array_items": lambda: metadata(b'"a":[%s0]' % (b"0," * (count - 1))),
        "rank": lambda: b'"t' + entry(b"0" + b",1" * (count - 1)),
    }
    header = b"{%s}" % entries[limit]()[:-1]
    return [struct.pack("<Q", len(header)), header]


def zt(limit: str, count: int) -> Pieces:
    """Each count needs a head of five bytes. Keys are in the order of deterministic CBOR."""

    def head(major: int) -> bytes:
        return struct.pack(">BI", major << 5 | 26, count)

    magic, start = b"\x89ZT2\r\n\x1a\n", 4096
    if limit == "metadata_bytes":  # refused before it is read, so it may be anything
        return [
            magic,
            start - 8 + count * LONG,
            struct.pack("<4Q", start, count * LONG, 0, 2),
            magic,
        ]
    part = b"\xa2dblob\x82\x19\x10\x00\x00edtypebu8"
    tensor = b"\xa3eparts\xa1ddata" + part + b"eshape\x81\x00flayoutedense"
    attributes = b"\xa2gobjects\xa0jattributes"
    manifests: dict[str, Callable[[], bytes]] = {
        "tensors": lambda: b"\xa1gobjects" + head(5) + repeated(b"g", tensor, count),
        "keys": lambda: attributes + head(5) + repeated(b"g", b"\x01", count),
        "string_bytes": lambda: attributes + b"\xa1aa" + head(3) + b"x" * count,
        "array_items": lambda: attributes + b"\xa1aa" + head(4) + bytes(count),
    }
    manifest = manifests[limit]()
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    footer = struct.pack("<4Q", start, len(manifest), xxh3(manifest, len(manifest)), 2)
    return [magic, start - 8, manifest, footer, magic]


# Where the format's own cap comes first, or it cannot say such a thing.
MAKERS = {
    "gguf": (gguf, ()),
    "safetensors": (safetensors, ("metadata_bytes", "depth")),
    "zt": (zt, ("rank", "depth")),
}


def cases() -> Iterator[tuple[str, str]]:
    for suffix, (_, capped) in MAKERS.items():
        yield from ((suffix, limit) for limit in PAST if limit not in capped)


def make(suffix: str, limit: str) -> Path:
    return write(Path(f"oversized.{suffix}"), MAKERS[suffix][0](limit, PAST[limit]))
