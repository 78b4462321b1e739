// Where each ggml block type keeps its fields. Encoders and decoders both work from these.
// The grid types are in grid_blocks.hpp.
//
// Offsets count bytes from the start of a block. `d` is the block's scale and `m` its offset, both
// little-endian f16 unless a drawing says otherwise. A code is its `low` field with its `high`
// field, where there is one, above it.
#pragma once

#include <cstddef>
#include <string_view>

namespace zt::ggml {

// An array of narrow fields. A run of `span` bytes is filled in layers: the lowest field of each
// byte first, then the next. With 4 bits and a span of 16:
//
//   byte         0   1  ..  15 | 16  17  ..
//   bits 0..3    0   1  ..  15 | 32  33  ..
//   bits 4..7   16  17  ..  31 | 48  49  ..
//
// A span of 1 is a plain little-endian stream of fields.
struct Plane {
  std::size_t offset;
  std::size_t bits;
  std::size_t span;

  [[nodiscard]] constexpr std::size_t byte(std::size_t field) const {
    return offset + field / (span * 8 / bits) * span + field % span;
  }
  [[nodiscard]] constexpr int shift(std::size_t field) const {
    return static_cast<int>(field / span * bits % 8);
  }
  [[nodiscard]] constexpr int mask() const { return (1 << bits) - 1; }
};

template <std::size_t Elements, std::size_t Bytes, std::size_t Group = Elements>
struct Block {
  static constexpr std::size_t elements = Elements;
  static constexpr std::size_t bytes = Bytes;
  static constexpr std::size_t group = Group;  // Neighbouring elements that share a scale.
  static constexpr std::size_t groups = Elements / Group;
};

template <class B>
concept HasHighBits = requires { B::high; };

template <class B>
constexpr int largest_code() {
  if constexpr (HasHighBits<B>) {
    return (1 << (B::low.bits + B::high.bits)) - 1;
  }
  return B::low.mask();
}

// NOLINTBEGIN(readability-identifier-naming): Q4_0 is not Q40.

// | d | 128 bits |    x = bit ? d : -d
struct Q1_0 : Block<128, 18> {
  static constexpr std::string_view name = "q1_0";
  static constexpr std::size_t d = 0;
  static constexpr Plane low{2, 1, 1};
};

// | d | 64 x 2 bits |    x = d (code - zero), as in the next three
struct Q2_0 : Block<64, 18> {
  static constexpr std::string_view name = "q2_0";
  static constexpr std::size_t d = 0;
  static constexpr Plane low{2, 2, 1};
  static constexpr int zero = 1;
};

// | d | 32 x 4 bits |
struct Q4_0 : Block<32, 18> {
  static constexpr std::string_view name = "q4_0";
  static constexpr std::size_t d = 0;
  static constexpr Plane low{2, 4, 16};
  static constexpr int zero = 8;
};

// | d | 32 high bits | 32 x 4 bits |
struct Q5_0 : Block<32, 22> {
  static constexpr std::string_view name = "q5_0";
  static constexpr std::size_t d = 0;
  static constexpr Plane high{2, 1, 1}, low{6, 4, 16};
  static constexpr int zero = 16;
};

// | 256 x 2 bits | d |
struct Tq2_0 : Block<256, 66> {
  static constexpr std::string_view name = "tq2_0";
  static constexpr Plane low{0, 2, 32};
  static constexpr std::size_t d = 64;
  static constexpr int zero = 1;
};

// | 32 bytes of 5 digits | 16 bytes of 5 digits | 4 bytes of 4 digits | d |    x = d (digit - 1)
// A byte is a fraction of 256 in base 3. Each run gives all its first digits, then its second.
struct Tq1_0 : Block<256, 54> {
  static constexpr std::string_view name = "tq1_0";
  static constexpr std::size_t last_run = 48, d = 52;
};

// | d | m | 32 x 4 bits |    x = d code + m, as in the next
struct Q4_1 : Block<32, 20> {
  static constexpr std::string_view name = "q4_1";
  static constexpr std::size_t d = 0, m = 2;
  static constexpr Plane low{4, 4, 16};
};

// | d | m | 32 high bits | 32 x 4 bits |
struct Q5_1 : Block<32, 24> {
  static constexpr std::string_view name = "q5_1";
  static constexpr std::size_t d = 0, m = 2;
  static constexpr Plane high{4, 1, 1}, low{8, 4, 16};
};

// | d | 32 x i8 |    x = d code, as in the next two
struct Q8_0 : Block<32, 34> {
  static constexpr std::string_view name = "q8_0";
  static constexpr std::size_t d = 0;
  static constexpr Plane low{2, 8, 1};
};

// | d | f16 sum, for dot products | 32 x i8 |
struct Q8_1 : Block<32, 36> {
  static constexpr std::string_view name = "q8_1";
  static constexpr std::size_t d = 0;
  static constexpr Plane low{4, 8, 1};
};

// NOLINTEND(readability-identifier-naming)

// | f32 d | 256 x i8 | 16 x i16 sums, for dot products |
struct Q8K : Block<256, 292> {
  static constexpr std::string_view name = "q8_k";
  static constexpr std::size_t d = 0;
  static constexpr Plane low{4, 8, 1};
};

// | e | 32 x E2M1 |    x = 2^(e - 127) code
struct Mxfp4 : Block<32, 17> {
  static constexpr std::string_view name = "mxfp4";
  static constexpr std::size_t e = 0;
  static constexpr Plane low{1, 4, 16};
};

// | 4 x unsigned E4M3 scale | 64 x E2M1 |    x = scale code
struct Nvfp4 : Block<64, 36, 16> {
  static constexpr std::string_view name = "nvfp4";
  static constexpr Plane scales{0, 8, 1}, low{4, 4, 8};
};

// | d | 32 x 4 bits |    x = d iq4_levels[code]
struct Iq4Nl : Block<32, 18> {
  static constexpr std::string_view name = "iq4_nl";
  static constexpr std::size_t d = 0;
  static constexpr Plane low{2, 4, 16};
};

// | d | 8 x 2 high scale bits | 8 x 4 scale bits | 256 x 4 bits |
// x = d (scale - 32) iq4_levels[code]
struct Iq4Xs : Block<256, 136, 32> {
  static constexpr std::string_view name = "iq4_xs";
  static constexpr std::size_t d = 0;
  struct Scales {
    static constexpr Plane high{2, 2, 1}, low{4, 4, 1};
    static constexpr int zero = 32;
  };
  static constexpr Plane low{8, 4, 16};
};

// | 16 x (4-bit scale, 4-bit minimum) | 256 x 2 bits | d | m |
// x = d scale code - m minimum, as in the next two
struct Q2K : Block<256, 84, 16> {
  static constexpr std::string_view name = "q2_k";
  static constexpr Plane scales{0, 8, 1}, low{16, 2, 32};
  static constexpr std::size_t d = 80, m = 82;
};

// | d | m | 8 scales and 8 minimums of 6 bits | 256 x 4 bits |
//
//   byte of the 12    bits 0..5                bits 6..7
//   0..3              scale 0..3               top of scale 4..7
//   4..7              minimum 0..3             top of minimum 4..7
//   8..11             bits 0..3: rest of scale 4..7; bits 4..7: rest of minimum 4..7
struct Q4K : Block<256, 144, 32> {
  static constexpr std::string_view name = "q4_k";
  static constexpr std::size_t d = 0, m = 2, scales = 4;
  static constexpr Plane low{16, 4, 32};
};

// | d | m | scales and minimums as in q4_k | 256 high bits | 256 x 4 bits |
struct Q5K : Block<256, 176, 32> {
  static constexpr std::string_view name = "q5_k";
  static constexpr std::size_t d = 0, m = 2, scales = 4;
  static constexpr Plane high{16, 1, 32}, low{48, 4, 32};
};

// | 256 high bits | 256 x 2 bits | 16 x 4 scale bits | 16 x 2 high scale bits | d |
// x = d (scale - 32) (code - 4)
struct Q3K : Block<256, 110, 16> {
  static constexpr std::string_view name = "q3_k";
  static constexpr Plane high{0, 1, 32}, low{32, 2, 32};
  struct Scales {
    static constexpr Plane low{96, 4, 8}, high{104, 2, 4};
    static constexpr int zero = 32;
  };
  static constexpr std::size_t d = 108;
  static constexpr int zero = 4;
};

// | 256 x 4 bits | 256 x 2 high bits | 16 x i8 scale | d |    x = d scale (code - 32)
struct Q6K : Block<256, 210, 16> {
  static constexpr std::string_view name = "q6_k";
  static constexpr Plane low{0, 4, 64}, high{128, 2, 32}, scales{192, 8, 1};
  static constexpr std::size_t d = 208;
  static constexpr int zero = 32;
};

}  // namespace zt::ggml
