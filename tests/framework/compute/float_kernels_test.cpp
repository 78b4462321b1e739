// Every target's conversions, against the definition of rounding to nearest with ties to even.
#include "compute/float_kernels.hpp"

#include <cmath>
#include <numeric>

#include "support/testing.hpp"

namespace zt {
namespace {

using sdk::Minifloat;

constexpr float infinity = std::numeric_limits<float>::infinity();

// By the textbook, for any code without its sign, as if none were special.
double magnitude(const Minifloat& format, std::uint32_t code) {
  const int places = static_cast<int>(format.mantissa_bits);
  const int exponent = static_cast<int>(code >> places);
  const int mantissa = static_cast<int>(code % (1U << places)) + (exponent != 0 ? 1 << places : 0);
  return std::ldexp(mantissa, std::max(exponent, 1) - static_cast<int>(format.bias) - places);
}

struct Case {
  const Minifloat& format;
  std::uint32_t largest;
  std::uint32_t nan;
};

// Each finite value, and the floats on and beside its midpoint with the next, with their codes.
std::pair<std::vector<float>, std::vector<std::uint32_t>> roundings(const Case& test) {
  std::vector<float> inputs = {infinity, std::numeric_limits<float>::max(), 1e-45F, NAN};
  std::vector<std::uint32_t> codes = {test.largest + 1, test.largest + 1, 0, test.nan};
  for (std::uint32_t code = 0; code <= test.largest; ++code) {
    const double value = magnitude(test.format, code);
    const auto tie = static_cast<float>((value + magnitude(test.format, code + 1)) / 2);
    inputs.insert(inputs.end(), {static_cast<float>(value), std::nextafter(tie, 0.0F), tie,
                                 std::nextafter(tie, infinity)});
    codes.insert(codes.end(), {code, code, code + (code % 2), code + 1});
  }
  const bool one_zero = test.format.specials == Minifloat::Specials::NegativeZeroNan;
  for (std::size_t i = 0, count = inputs.size(); i < count - 1; ++i) {
    inputs.push_back(-inputs[i]);
    codes.push_back(one_zero && codes[i] == 0 ? 0 : codes[i] | test.format.sign_bit());
  }
  return {inputs, codes};
}

template <class Code, class Narrow>
void check_rounding(const Case& test, const Narrow& narrow) {
  const auto [inputs, expected] = roundings(test);
  CHECK(std::ranges::equal(inputs, expected, {}, [&](float x) { return test.format.encode(x); }));
  for (const FloatKernels& kernels : float_kernel_targets()) {
    INFO(kernels.target);
    std::vector<Code> codes(inputs.size());
    narrow(kernels, inputs, codes.data());
    CHECK(std::ranges::equal(codes, expected));
  }
}

TEST_CASE("every half rounds right, on and beside every tie") {
  check_rounding<std::uint16_t>({sdk::f16, 0x7bff, 0x7e00}, [](auto& kernels, auto& in, auto out) {
    kernels.f32_to_f16(in.data(), in.size(), out);
  });
  check_rounding<std::uint16_t>({sdk::bf16, 0x7f7f, 0x7fc0}, [](auto& kernels, auto& in, auto out) {
    kernels.f32_to_bf16(in.data(), in.size(), out);
  });
}

TEST_CASE("every FP8 code rounds right, on and beside every tie") {
  for (const Case& test :
       {Case{sdk::f8_e4m3fn, 0x7e, 0x7f}, Case{sdk::f8_e5m2, 0x7b, 0x7e},
        Case{sdk::f8_e4m3fnuz, 0x7f, 0x80}, Case{sdk::f8_e5m2fnuz, 0x7f, 0x80}}) {
    check_rounding<std::uint8_t>(test, [&](auto& kernels, auto& in, auto out) {
      kernels.f32_to_fp8(test.format, in.data(), in.size(), out);
    });
  }
}

bool widens_to(const Case& test, std::uint32_t code, float value) {
  const std::uint32_t rest = code & 0x7fff;
  const double expected = rest <= test.largest ? magnitude(test.format, rest) : HUGE_VAL;
  return std::signbit(value) == (code != rest) &&
         (rest > test.largest + 1 ? std::isnan(value) : std::abs(value) == expected);
}

TEST_CASE("all 65,536 values of each half widen exactly") {
  std::vector<std::uint16_t> codes(65'536);
  std::iota(codes.begin(), codes.end(), 0);
  for (const auto& [test, widen] : {std::pair(Case{sdk::f16, 0x7bff, 0}, &FloatKernels::f16_to_f32),
                                    {Case{sdk::bf16, 0x7f7f, 0}, &FloatKernels::bf16_to_f32}}) {
    for (const FloatKernels& kernels : float_kernel_targets()) {
      std::vector<float> values(codes.size());
      (kernels.*widen)(codes.data(), codes.size(), values.data());
      CHECK(std::ranges::all_of(codes, [&, &test = test](std::uint16_t code) {
        return widens_to(test, code, values[code]) &&
               widens_to(test, code, test.format.decode(code));
      }));
    }
  }
}

TEST_CASE("the largest magnitude is found at every position, and NaN beats infinity") {
  for (const FloatKernels& kernels : float_kernel_targets()) {
    for (std::size_t at = 1; at < 37; ++at) {
      std::vector<float> values(37, 1);
      values[at] = -2;
      values[at - 1] = -0.0F;
      const Magnitudes found = kernels.magnitudes(values.data(), values.size(), 1.5);
      CHECK(found.largest == 2);
      CHECK(found.nonzero == 36);
      CHECK(found.tiny == 35);
      values[0] = infinity;
      values[at] = -NAN;
      CHECK(std::isnan(kernels.magnitudes(values.data(), values.size(), 0).largest));
    }
  }
}

}  // namespace
}  // namespace zt
