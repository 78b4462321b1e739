#!/usr/bin/env python3
"""Writes known_answers.hpp: what ggml makes of the inputs of kernels_test.cpp.

known_answers.py PATH/TO/libggml-base.so > known_answers.hpp
"""

import ctypes as c
import math
import struct
import sys

GRIDS = (16, 17, 18, 19, 21, 22, 29)
ALL = sorted((2, 3, 6, 7, 8, 10, 11, 12, 13, 14, 20, 23, 34, 35, 39, 40, 41, *GRIDS))
EXPONENTS = (-149, -140, -128, -126, -75, -50, -30, -20, -14, -6, -5, -4, 0, 9, 17, 24, 45, 64, 125)
ROWS = 9 * len(EXPONENTS)
GRID_ROWS = 9 * 16  # On the greater sizes, ggml's grid encoders abort.
BLOCKS = 301


def mix(index):
    word = (index + 1) * 0x9E3779B1 % 2**32
    word = (word ^ word >> 15) * 0x85EBCA6B % 2**32
    return word ^ word >> 13


def weight(index):
    word = mix(index)
    bell = ((word & 0xFFF) + (word >> 12 & 0xFFF) - 0xFFF) / 4096
    shapes = (
        bell,
        abs(bell),
        -abs(bell),
        0.75,
        bell if word >> 24 < 4 else bell / 512,
        math.copysign(0, bell),
        math.trunc(bell * 8) / 8,
        math.ldexp(bell, -3 * (index // 16 % 8)),
        1 - (word >> 28) / 2**24,
    )
    row = index // 256
    return math.ldexp(shapes[row % len(shapes)], EXPONENTS[row // len(shapes)])


def importance(index):
    word = mix(index + 2**20)
    spread = ((word & 0xFFF) + 1) / 1024
    shapes = (
        spread,
        1,
        spread * (word >> 31),
        spread * (index // 32 % 3),
        math.ldexp(spread, (word >> 27) - 16),
    )
    return shapes[index // 256 % len(shapes)]


def fnv1a(data):
    digest = 0xCBF29CE484222325
    for byte in data:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return digest


def rows_of(number):
    return [(c.c_float * 256)(*map(number, range(256 * r, 256 * r + 256))) for r in range(ROWS)]


def encoded(ggml, type_id, rows, importances):
    out = c.create_string_buffer(256 // ggml.ggml_blck_size(type_id) * ggml.ggml_type_size(type_id))
    blocks = b""
    for r in range(GRID_ROWS if type_id in GRIDS else ROWS):
        sizes = map(c.c_int64, (0, 1, 256))
        ggml.ggml_quantize_chunk(type_id, rows[r], out, *sizes, importances and importances[r])
        blocks += out.raw
    return blocks


def decoded(ggml, type_id):
    blocks = bytes(mix(i) >> 24 for i in range(BLOCKS * ggml.ggml_type_size(type_id)))
    values = (c.c_float * (BLOCKS * ggml.ggml_blck_size(type_id)))()
    to_float = c.CFUNCTYPE(None)(ggml.ggml_get_type_traits(type_id)[5])
    to_float(blocks, values, c.c_int64(len(values)))
    return b"".join(struct.pack("<f", math.nan if math.isnan(x) else x) for x in values)


def main(library):
    ggml = c.CDLL(library)
    ggml.ggml_type_name.restype = c.c_char_p
    ggml.ggml_get_type_traits.restype = c.POINTER(c.c_size_t)
    ggml.ggml_quantize_requires_imatrix.restype = c.c_bool
    rows, importances = rows_of(weight), rows_of(importance)
    unweighted = [t for t in ALL if not ggml.ggml_quantize_requires_imatrix(t)]
    print("// FNV-1a digests of ggml's results, written by known_answers.py.\n#pragma once\n")
    print("#include <cstdint>\n#include <map>\n#include <string_view>\n\n// clang-format off")
    for table, results in {
        "encoded_by_ggml": {t: encoded(ggml, t, rows, None) for t in unweighted},
        "weighted_by_ggml": {t: encoded(ggml, t, rows, importances) for t in ALL},
        "decoded_by_ggml": {t: decoded(ggml, t) for t in ALL},
    }.items():
        print(f"inline const std::map<std::string_view, std::uint64_t> {table} = {{")
        for type_id, data in results.items():
            print(
                f'    {{"{ggml.ggml_type_name(type_id).decode().lower()}", {fnv1a(data):#018x}}},'
            )
        print("};")
    print("// clang-format on")


if __name__ == "__main__":
    main(*sys.argv[1:])
