// Decoders for iq1, iq2 and iq3, whose codes are indices of points in a fixed grid. A block is an
// f16 scale d and 8 groups of 32 elements; a group is 4 runs of 8, each one point or two.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/decode_grid.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/codebooks.hpp"
#include "ggml/grid_blocks.hpp"
#include "ggml/unpack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace zt::ggml::HWY_NAMESPACE {
namespace {

using namespace decoding;

// A grid with a signed byte for each coordinate, in place of its number among `levels`.
template <class Point, std::size_t Points, std::size_t Levels>
constexpr auto expand(const std::array<std::uint16_t, Points>& grid,
                      const std::array<std::int8_t, Levels>& levels) {
  constexpr std::size_t bits = 16 / sizeof(Point);
  std::array<Point, Points> points{};
  for (std::size_t p = 0; p < Points; ++p) {
    for (std::size_t i = 0; i < sizeof(Point); ++i) {
      const std::int8_t level = levels[(std::size_t{grid[p]} >> (i * bits)) % (1U << bits)];
      points[p] |= Point{static_cast<std::uint8_t>(level)} << (i * 8);
    }
  }
  return points;
}

constexpr auto iq1_points = expand<std::uint64_t>(iq1_s_grid, iq1_s_levels);
constexpr auto iq2_xxs_points = expand<std::uint64_t>(iq2_xxs_grid, iq2_xxs_levels);
constexpr auto iq2_xs_points = expand<std::uint64_t>(iq2_xs_grid, iq2_xs_levels);
constexpr auto iq2_s_points = expand<std::uint64_t>(iq2_s_grid, iq2_s_levels);
constexpr auto iq3_xxs_points = expand<std::uint32_t>(iq3_xxs_grid, iq3_xxs_levels);
constexpr auto iq3_s_points = expand<std::uint32_t>(iq3_s_grid, iq3_s_levels);

// For each byte of signs, a sign bit for each of 8 floats.
alignas(32) constexpr auto sign_bits = [] {
  std::array<std::array<std::uint32_t, 8>, 256> all{};
  for (std::uint32_t signs = 0; signs < all.size(); ++signs) {
    for (std::uint32_t i = 0; i < 8; ++i) {
      all[signs][i] = (signs >> i) << 31;
    }
  }
  return all;
}();

// Seven stored signs and an eighth that makes the count of negatives even.
HWY_INLINE std::uint32_t with_parity(std::uint32_t signs) {
  const std::uint32_t seven = signs & 0x7F;
  return seven | static_cast<std::uint32_t>(std::popcount(seven) & 1) << 7;
}

HWY_INLINE Floats coordinates(std::uint64_t point, std::size_t first) {
  const auto bytes = std::bit_cast<std::array<std::int8_t, 8>>(point);
  return to_floats(read_i8s(&bytes[first]));
}

HWY_INLINE void put_signed(Floats scale, std::uint64_t point, std::uint32_t signs, float* run) {
  for (std::size_t i = 0; i < 8; i += lanes) {
    const Floats flip = hn::BitCast(df, hn::LoadU(du, &sign_bits[signs][i]));
    hn::StoreU((scale * coordinates(point, i)) ^ flip, df, run + i);
  }
}

HWY_INLINE void put_shifted(Floats scale, std::uint32_t index, std::uint32_t down, float* run) {
  static constexpr std::array<float, 2> shifts{iq1_shift, -iq1_shift};
  for (std::size_t i = 0; i < 8; i += lanes) {
    const Floats shifted = coordinates(iq1_points[index], i) + floats(shifts[down]);
    hn::StoreU(scale * shifted, df, run + i);
  }
}

// Every type scales a group by d (2 s + 1), some over a power of two. The products are exact.
HWY_INLINE Floats odd_multiple(Floats d, std::uint32_t s) {
  static constexpr std::array<float, 16> odd{1,  3,  5,  7,  9,  11, 13, 15,
                                             17, 19, 21, 23, 25, 27, 29, 31};
  return d * floats(odd[s]);
}

HWY_INLINE std::uint32_t field(std::uint32_t word, std::size_t index, std::size_t bits) {
  return (word >> (index * bits)) & ((1U << bits) - 1);
}

HWY_INLINE std::uint64_t pair(std::uint32_t first, std::uint32_t second) {
  return first | std::uint64_t{second} << 32;
}

struct Iq2XxsReader : Iq2Xxs {
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block) * floats(0.125F); }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const Bytes record = block + records + 8 * g;
    const auto word = read<std::uint32_t>(record + 4);
    put_signed(odd_multiple(d, word >> 28), iq2_xxs_points[record[r]],
               with_parity(field(word, r, 7)), out);
  }
};

struct Iq2XsReader : Iq2Xs {
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block) * floats(0.125F); }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const std::uint32_t word = read<std::uint16_t>(block + words + 8 * g + 2 * r);
    put_signed(odd_multiple(d, field(block[scales.offset + g], r / 2, 4)),
               iq2_xs_points[word & 0x1FF], with_parity(word >> 9), out);
  }
};

struct Iq2SReader : Iq2S {
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block) * floats(0.125F); }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const std::uint32_t index = block[low.offset + 4 * g + r] | field(block[high.offset + g], r, 2)
                                                                    << 8;
    put_signed(odd_multiple(d, field(block[scales.offset + g], r / 2, 4)), iq2_s_points[index],
               block[signs.offset + 4 * g + r], out);
  }
};

struct Iq3XxsReader : Iq3Xxs {
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block) * floats(0.25F); }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const Bytes indices = block + low.offset + 8 * g + 2 * r;
    const auto word = read<std::uint32_t>(block + words + 4 * g);
    const std::uint64_t point = pair(iq3_xxs_points[indices[0]], iq3_xxs_points[indices[1]]);
    put_signed(odd_multiple(d, word >> 28), point, with_parity(field(word, r, 7)), out);
  }
};

struct Iq3SReader : Iq3S {
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block); }
  static HWY_INLINE std::uint32_t point(Bytes block, std::size_t g, std::size_t p) {
    return iq3_s_points[block[low.offset + 8 * g + p] | field(block[high.offset + g], p, 1) << 8];
  }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    put_signed(odd_multiple(d, field(block[scales.offset + g / 2], g % 2, 4)),
               pair(point(block, g, 2 * r), point(block, g, 2 * r + 1)),
               block[signs.offset + 4 * g + r], out);
  }
};

struct Iq1SReader : Iq1S {
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block); }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const std::uint32_t word = read<std::uint16_t>(block + words + 2 * g);
    const std::uint32_t index = block[low.offset + 4 * g + r] | field(word, r, 3) << 8;
    put_shifted(odd_multiple(d, field(word, 4, 3)), index, word >> 15, out);
  }
};

struct Iq1MReader : Iq1M {
  static HWY_INLINE Floats unit(Bytes block) {
    const auto last = read<std::array<std::uint16_t, 4>>(block + words);
    return from_half(static_cast<std::uint16_t>(last[0] >> 12 | last[1] >> 12 << 4 |
                                                last[2] >> 12 << 8 | last[3] >> 12 << 12));
  }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const std::uint32_t word = read<std::uint16_t>(block + words + g / 2 * 2);
    const std::uint32_t nibble = field(block[high.offset + 2 * g + r / 2], r % 2, 4);
    const std::uint32_t index = block[4 * g + r] | (nibble & 7) << 8;
    put_shifted(odd_multiple(d, field(word, g % 2 * 2 + r / 2, 3)), index, nibble >> 3, out);
  }
};

template <class B>
HWY_INLINE void decode_runs(Bytes block, float* values) {
  const Floats d = B::unit(block);
  for (std::size_t g = 0; g < 8; ++g) {
    ZT_UNROLL_BLOCK
    for (std::size_t r = 0; r < 4; ++r) {
      B::run(block, d, g, r, values + 32 * g + 8 * r);
    }
  }
}

template <class... B>
constexpr std::array decoders_of{decoder<B, decode_runs<B>>...};

constexpr auto table = decoders_of<Iq1SReader, Iq1MReader, Iq2XxsReader, Iq2XsReader, Iq2SReader,
                                   Iq3XxsReader, Iq3SReader>;

std::span<const Decoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(grid_decoders)
#endif
