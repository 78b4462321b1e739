#!/usr/bin/env python3
"""Writes codebooks.hpp, by decoding probe blocks with ggml.

    recover_codebooks.py PATH/TO/libggml-base.so > codebooks.hpp

A probe is a block of zeros but for a unit scale and the index of its first point.
"""

import ctypes
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass

HEADER = """\
// The codebooks of ggml's block types. They are facts of the format: recover_codebooks.py found
// them by decoding probe blocks with libggml-base, and wrote this file.
//
// A grid point is 16 bits, split evenly among its 8 or 4 coordinates, the first lowest. Each part
// is a position in the grid's levels.
#pragma once

#include <array>
#include <cstdint>

namespace zt::ggml {

// clang-format off"""
FOOTER = "// clang-format on\n\n}  // namespace zt::ggml"
ONE = struct.pack("<e", 1)


class Traits(ctypes.Structure):
    """The start of ggml_type_traits."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("elements", ctypes.c_int64),
        ("interleave", ctypes.c_int64),
        ("bytes", ctypes.c_size_t),
        ("is_quantized", ctypes.c_bool),
        ("to_float", ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int64)),
    )


@dataclass(frozen=True)
class Codebook:
    name: str
    type_id: int
    points: int
    coordinates: int
    index_high_byte: int = 0  # Where the bits of an index above its low 8 go.
    level: Callable[[float], float] = float  # Undoes what a scale field of zero does to a value.
    scale: bytes = ONE


CODEBOOKS = (
    Codebook("fp4", 39, 16, 1, scale=bytes([128])),
    Codebook("iq4", 20, 16, 1),
    Codebook("iq1_s", 19, 2048, 8, 34, lambda x: x - 0.125),
    Codebook("iq2_xxs", 16, 256, 8, 0, lambda x: x * 8),
    Codebook("iq2_xs", 17, 512, 8, 3, lambda x: x * 8),
    Codebook("iq2_s", 22, 1024, 8, 66, lambda x: x * 8),
    Codebook("iq3_xxs", 18, 256, 4, 0, lambda x: x * 4),
    Codebook("iq3_s", 21, 512, 4, 66),
)


def probe(traits: Traits, book: Codebook, index: int) -> list[int]:
    block = bytearray((book.scale + bytes([index & 0xFF])).ljust(traits.bytes, b"\0"))
    block[book.index_high_byte] |= index >> 8
    values = (ctypes.c_float * traits.elements)()
    traits.to_float(bytes(block), values, traits.elements)
    point = [book.level(value) for value in values[: book.coordinates]]
    if not all(level.is_integer() for level in point):
        sys.exit(f"{book.name}: point {index} is {point}, so the probe does not fit this ggml")
    return [int(level) for level in point]


def declare(element: str, name: str, items: list[str], per_line: int) -> str:
    lines = (", ".join(items[i : i + per_line]) for i in range(0, len(items), per_line))
    body = "".join(f"    {line},\n" for line in lines)
    return f"alignas(16) inline constexpr std::array<{element}, {len(items)}> {name}{{\n{body}}};\n"


def declarations(book: Codebook, points: list[list[int]]) -> list[str]:
    if book.coordinates == 1:
        return [declare("std::int8_t", f"{book.name}_levels", [str(p[0]) for p in points], 16)]
    levels = sorted({level for point in points for level in point})
    bits = 16 // book.coordinates
    packed = [sum(levels.index(x) << (i * bits) for i, x in enumerate(point)) for point in points]
    return [
        declare("std::int8_t", f"{book.name}_levels", [str(level) for level in levels], 16),
        declare("std::uint16_t", f"{book.name}_grid", [f"0x{point:04x}" for point in packed], 12),
    ]


def main(library: str) -> None:
    ggml = ctypes.CDLL(library)
    ggml.ggml_get_type_traits.restype = ctypes.POINTER(Traits)
    print(HEADER)
    for book in CODEBOOKS:
        traits = ggml.ggml_get_type_traits(book.type_id).contents
        points = [probe(traits, book, index) for index in range(book.points)]
        print(*declarations(book, points), sep="\n")
    print(FOOTER)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
