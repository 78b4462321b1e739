// Decoders for iq1, iq2 and iq3, whose codes are indices of points in a fixed grid. A block is an
// f16 scale d and 8 groups of 32 elements; a group is 4 runs of 8, each one point or two.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ggml/decode_grid.cpp"
#include <hwy/foreach_target.h>  // Before any header that includes highway.h.

#include "ggml/codebooks.hpp"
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

// iq1 has no signs: its points are of -1, 0 and 1, and move up or down by an eighth.
HWY_INLINE void put_shifted(Floats scale, std::uint32_t index, std::uint32_t down, float* run) {
  static constexpr std::array<float, 2> shifts{0.125F, -0.125F};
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

// | d | 8 x (4 indices, u32 of 4 x 7 signs and a 4-bit scale) |
struct Iq2Xxs : Block<256, 66> {
  static constexpr std::string_view name = "iq2_xxs";
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block) * floats(0.125F); }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const Bytes group = block + 2 + 8 * g;
    const auto word = read<std::uint32_t>(group + 4);
    put_signed(odd_multiple(d, word >> 28), iq2_xxs_points[group[r]],
               with_parity(field(word, r, 7)), out);
  }
};

// | d | 32 x u16 of a 9-bit index and 7 signs | 16 x 4-bit scale |
struct Iq2Xs : Block<256, 74> {
  static constexpr std::string_view name = "iq2_xs";
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block) * floats(0.125F); }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const std::uint32_t word = read<std::uint16_t>(block + 2 + 8 * g + 2 * r);
    put_signed(odd_multiple(d, field(block[66 + g], r / 2, 4)), iq2_xs_points[word & 0x1FF],
               with_parity(word >> 9), out);
  }
};

// | d | 32 indices | 32 x 8 signs | 32 x 2 high index bits | 16 x 4-bit scale |
struct Iq2S : Block<256, 82> {
  static constexpr std::string_view name = "iq2_s";
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block) * floats(0.125F); }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const std::uint32_t index = block[2 + 4 * g + r] | field(block[66 + g], r, 2) << 8;
    put_signed(odd_multiple(d, field(block[74 + g], r / 2, 4)), iq2_s_points[index],
               block[34 + 4 * g + r], out);
  }
};

// | d | 64 indices | 8 x u32 of 4 x 7 signs and a 4-bit scale |
struct Iq3Xxs : Block<256, 98> {
  static constexpr std::string_view name = "iq3_xxs";
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block) * floats(0.25F); }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const Bytes indices = block + 2 + 8 * g + 2 * r;
    const auto word = read<std::uint32_t>(block + 66 + 4 * g);
    const std::uint64_t point = pair(iq3_xxs_points[indices[0]], iq3_xxs_points[indices[1]]);
    put_signed(odd_multiple(d, word >> 28), point, with_parity(field(word, r, 7)), out);
  }
};

// | d | 64 indices | 64 high index bits | 32 x 8 signs | 8 x 4-bit scale |
struct Iq3S : Block<256, 110> {
  static constexpr std::string_view name = "iq3_s";
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block); }
  static HWY_INLINE std::uint32_t point(Bytes block, std::size_t g, std::size_t p) {
    return iq3_s_points[block[2 + 8 * g + p] | field(block[66 + g], p, 1) << 8];
  }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    put_signed(odd_multiple(d, field(block[106 + g / 2], g % 2, 4)),
               pair(point(block, g, 2 * r), point(block, g, 2 * r + 1)), block[74 + 4 * g + r],
               out);
  }
};

// | d | 32 indices | 8 x u16 of 4 x 3 high index bits, a 3-bit scale and the shift's sign |
struct Iq1S : Block<256, 50> {
  static constexpr std::string_view name = "iq1_s";
  static HWY_INLINE Floats unit(Bytes block) { return read_half(block); }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const std::uint32_t word = read<std::uint16_t>(block + 34 + 2 * g);
    const std::uint32_t index = block[2 + 4 * g + r] | field(word, r, 3) << 8;
    put_shifted(odd_multiple(d, field(word, 4, 3)), index, word >> 15, out);
  }
};

// | 32 indices | 32 x (3 high index bits, the shift's sign) | 4 x u16 of 4 x 3-bit scale and a
// quarter of d |
struct Iq1M : Block<256, 56> {
  static constexpr std::string_view name = "iq1_m";
  static HWY_INLINE Floats unit(Bytes block) {
    const auto words = read<std::array<std::uint16_t, 4>>(block + 48);
    return from_half(static_cast<std::uint16_t>(words[0] >> 12 | words[1] >> 12 << 4 |
                                                words[2] >> 12 << 8 | words[3] >> 12 << 12));
  }
  static HWY_INLINE void run(Bytes block, Floats d, std::size_t g, std::size_t r, float* out) {
    const std::uint32_t scales = read<std::uint16_t>(block + 48 + g / 2 * 2);
    const std::uint32_t nibble = field(block[32 + 2 * g + r / 2], r % 2, 4);
    const std::uint32_t index = block[4 * g + r] | (nibble & 7) << 8;
    put_shifted(odd_multiple(d, field(scales, g % 2 * 2 + r / 2, 3)), index, nibble >> 3, out);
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

constexpr auto table = decoders_of<Iq1S, Iq1M, Iq2Xxs, Iq2Xs, Iq2S, Iq3Xxs, Iq3S>;

std::span<const Decoder> kernels() { return table; }

}  // namespace
}  // namespace zt::ggml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
ZT_GGML_DEFINE_FAMILY(grid_decoders)
#endif
