#!/usr/bin/env python3
"""Writes known_answers.hpp: what ggml makes of the inputs of kernels_test.cpp.

known_answers.py PATH/TO/libggml-base.so > known_answers.hpp
"""

import ctypes as c
import math
import struct
import sys

ENCODED = (2, 3, 6, 7, 8, 10, 11, 12, 13, 14, 20, 23, 39)
DECODED = (*ENCODED, 16, 17, 18, 19, 21, 22, 29, 34, 35, 40, 41)
EXPONENTS = (-149, -140, -128, -126, -75, -50, -30, -20, -14, -6, -5, -4, 0, 9, 17, 24, 45, 64, 125)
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


def fnv1a(data):
    digest = 0xCBF29CE484222325
    for byte in data:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return digest


def encoded(ggml, type_id, weights):
    out = c.create_string_buffer(
        len(weights) // ggml.ggml_blck_size(type_id) * ggml.ggml_type_size(type_id)
    )
    sizes = map(c.c_int64, (0, 1, len(weights)))
    ggml.ggml_quantize_chunk(type_id, weights, out, *sizes, None)
    return out.raw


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
    count = 256 * 9 * len(EXPONENTS)
    weights = (c.c_float * count)(*map(weight, range(count)))
    print("// FNV-1a digests of ggml's results, written by known_answers.py.\n#pragma once\n")
    print("#include <cstdint>\n#include <map>\n#include <string_view>\n\n// clang-format off")
    for table, results in {
        "encoded_by_ggml": {t: encoded(ggml, t, weights) for t in ENCODED},
        "decoded_by_ggml": {t: decoded(ggml, t) for t in DECODED},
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
