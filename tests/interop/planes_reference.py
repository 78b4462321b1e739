"""A decoder of ztconvert.planes/1 that follows docs/planes.md and shares no code with ours."""

import io
import struct

import xxhash
import zstandard


def require(condition: bool, what: str) -> None:
    if not condition:
        raise ValueError(what)


def take(source: io.BytesIO, count: int) -> bytes:
    data = source.read(count)
    require(len(data) == count, "cut short")
    return data


def read_code(source: io.BytesIO) -> dict[str, int]:
    """Each value, by its code spelled in binary digits."""
    lowest, highest = take(source, 2)
    values = range(lowest, highest + 1)
    nibbles = [n for byte in take(source, (len(values) + 1) // 2) for n in (byte & 15, byte >> 4)]
    coded = sorted((length, v) for length, v in zip(nibbles, values, strict=False) if length)
    code, start = {}, 0
    for length, value in coded:
        require(length <= 14, "code too long")
        code[format(start >> (14 - length), f"0{length}b")] = value
        start += 1 << (14 - length)
    require(start == 1 << 14, "incomplete code")
    return code


def decode_stream(code: dict[str, int], stream: bytes, count: int) -> bytes:
    bits = "".join(format(byte, "08b") for byte in stream)
    out, start = bytearray(), 0
    for _ in range(count):
        end = start + 1
        while bits[start:end] not in code:
            require(end < len(bits), "stream too short")
            end += 1
        out.append(code[bits[start:end]])
        start = end
    require((start + 7) // 8 == len(stream), "stream of the wrong size")
    return bytes(out)


def decode_huffman(payload: bytes, count: int) -> bytes:
    source = io.BytesIO(payload)
    code = read_code(source)
    plane = b""
    for k, size in enumerate(struct.unpack("<4I", take(source, 16))):
        plane += decode_stream(code, take(source, size), count * (k + 1) // 4 - count * k // 4)
    require(not source.read(), "bytes after the streams")
    return plane


def decode_zstd(payload: bytes, count: int) -> bytes:
    decompressor = zstandard.ZstdDecompressor()
    return bytes(decompressor.decompress(payload, max_output_size=count, allow_extra_data=False))


def decode_plane(source: io.BytesIO, count: int, methods: set[int]) -> bytes:
    method, size = struct.unpack("<BI", take(source, 5))
    payload = take(source, size)
    methods.add(method)
    require(method < 4 and (method != 1 or size == 1), "bad method or size")
    if method < 2:
        plane = payload * count if method == 1 else payload
    else:
        plane = (decode_huffman if method == 2 else decode_zstd)(payload, count)
    require(len(plane) == count, "plane of the wrong size")
    return plane


def decode_frame(body: bytes, length: int, width: int, rotated: int, methods: set[int]) -> bytes:
    source = io.BytesIO(body)
    count = length // width
    out = bytearray(count * width)
    for plane in range(width):
        out[plane::width] = decode_plane(source, count, methods)
    if rotated:
        for at in range(width - 2, len(out), width):
            (word,) = struct.unpack_from("<H", out, at)
            struct.pack_into("<H", out, at, word >> 1 | (word & 1) << 15)
    tail = source.read()
    require(len(tail) == length % width, "tail of the wrong size")
    return bytes(out) + tail


def decode(stored: bytes, methods: set[int]) -> bytes:
    """The decoded bytes. Adds the method of each plane to `methods`."""
    require(len(stored) >= 26 and stored.endswith(b"ZTP1"), "no footer")
    length, frame_length, width, rotated, checksum = struct.unpack("<QIBBQ", stored[-26:-4])
    require(0 < frame_length <= 1 << 24 and frame_length % 1024 == 0, "bad frame length")
    require(width in (1, 2, 4, 8) and rotated <= (width > 1), "bad element")
    count = -(-length // frame_length)
    table = len(stored) - 26 - 4 * count
    require(table >= 0 and xxhash.xxh3_64_intdigest(stored[table:-12]) == checksum, "bad trailer")
    sizes = struct.unpack_from(f"<{count}I", stored, table)
    require(sum(sizes) == table, "frames that do not reach the table")
    source, out = io.BytesIO(stored), b""
    for index, size in enumerate(sizes):
        require(14 <= size <= frame_length + 64, "bad frame size")
        body, (expected,) = take(source, size - 8), struct.unpack("<Q", take(source, 8))
        require(xxhash.xxh3_64_intdigest(body, seed=index) == expected, "bad frame")
        out += decode_frame(body, min(frame_length, length - len(out)), width, rotated, methods)
    return out
