// The value rules and conversions of the registry's logical types, written as a plugin's are.
#include <cmath>
#include <cstring>

#include "compute/float_kernels.hpp"
#include "profiles/profile.hpp"
#include "zt/sdk/minifloat.hpp"
#include "zt/sdk/plugin.hpp"

namespace zt {
namespace {

struct Codebook {
  template <class Decode>
  constexpr Codebook(std::uint32_t code_bits, Decode decode) : bits(code_bits) {
    for (std::uint32_t code = 0; code < 1U << bits; ++code) {
      values[code] = static_cast<float>(decode(code));
    }
  }

  std::uint32_t bits;
  std::array<float, 256> values{};
};

template <const sdk::Minifloat& Format>
constexpr Codebook float_codes(Format.bits(), [](auto code) { return Format.decode(code); });
constexpr Codebook e8m0_codes(8, [](auto code) { return sdk::decode_e8m0(code & 0xff); });
constexpr Codebook bool_codes(8, [](auto code) { return code; });
constexpr Codebook u4_codes(4, [](auto code) { return code; });
constexpr Codebook i4_codes(4, [](auto code) { return static_cast<int>(code ^ 8) - 8; });

template <const Codebook& Codes>
void look_up(const void* elements, std::size_t count, float* values) {
  for (std::size_t i = 0; i < count; ++i) {
    values[i] =
        Codes.values[sdk::packed_code(static_cast<const std::uint8_t*>(elements), i, Codes.bits)];
  }
}

template <const sdk::Minifloat& Format>
void round_to(const float* values, std::size_t count, void* elements) {
  float_kernels().f32_to_fp8(Format, values, count, static_cast<std::uint8_t*>(elements));
}

// The nearest power of two, and the larger on a tie. What is not positive has no code but NaN.
void round_to_e8m0(const float* values, std::size_t count, void* elements) {
  constexpr std::uint32_t half = 1U << 22;
  for (std::size_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(values[i]);
    // The two smallest codes lie `half` apart, since 2^-127 is a subnormal f32.
    const std::uint32_t code = bits < half + (half / 2) ? 0 : (bits + half) >> 23;
    static_cast<std::uint8_t*>(elements)[i] =
        values[i] > 0 && std::isfinite(values[i]) ? code & 0xff : 0xff;
  }
}

// Eight bytes at a time, since this is on the path of every conversion.
void check_bools(const void* elements, std::size_t count) {
  const auto* bytes = static_cast<const std::uint8_t*>(elements);
  std::uint64_t seen = 0;
  std::size_t at = 0;
  for (; at + sizeof(seen) <= count; at += sizeof(seen)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes + at, sizeof(word));
    seen |= word;
  }
  for (; at < count; ++at) {
    seen |= bytes[at];
  }
  if ((seen & ~0x0101010101010101U) != 0) {
    const auto* bad = std::find_if(bytes, bytes + count, [](auto byte) { return byte > 1; });
    sdk::fail(ZT_ERROR_MALFORMED, "an element is ", int{*bad}, ", but must be 0 or 1");
  }
}

// The narrower floats have no code for NaN or infinity, so nothing is cast to them.
template <const sdk::Minifloat& Format>
sdk::LogicalType float_type(const char* id) {
  return {.id = id,
          .to_f32 = look_up<float_codes<Format>>,
          .from_f32 = Format.bits() == 8 ? round_to<Format> : nullptr};
}

void add_types(sdk::Plugin& plugin) {
  using sdk::LogicalType;
  plugin.add(LogicalType{.id = "bool", .check = check_bools, .to_f32 = look_up<bool_codes>});
  plugin.add(float_type<sdk::f8_e4m3fn>("f8_e4m3fn"));
  plugin.add(float_type<sdk::f8_e5m2>("f8_e5m2"));
  plugin.add(float_type<sdk::f8_e4m3fnuz>("f8_e4m3fnuz"));
  plugin.add(float_type<sdk::f8_e5m2fnuz>("f8_e5m2fnuz"));
  plugin.add(float_type<sdk::f6_e3m2>("ztconvert.f6_e3m2/1"));
  plugin.add(float_type<sdk::f6_e2m3>("ztconvert.f6_e2m3/1"));
  plugin.add(float_type<sdk::f4_e2m1>("f4_e2m1"));
  plugin.add(
      LogicalType{.id = "f8_e8m0", .to_f32 = look_up<e8m0_codes>, .from_f32 = round_to_e8m0});
  plugin.add(LogicalType{.id = "ztconvert.i4/1", .to_f32 = look_up<i4_codes>});
  plugin.add(LogicalType{.id = "ztconvert.u4/1", .to_f32 = look_up<u4_codes>});
}

}  // namespace

const zt_plugin& core_types(const zt_host* host) {
  static const sdk::Plugin plugin(host, "libzt", "", add_types);
  return *plugin.descriptor();
}

}  // namespace zt
