// Every target's kernels against the definitions, an element at a time.
#include "common/scaled/kernels.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <random>
#include <vector>

namespace zt::scaled {
namespace {

using Codes = std::vector<std::uint8_t>;
using Floats = std::vector<float>;

// No multiple of a vector, and with a short last block.
constexpr std::size_t count = 296;
constexpr std::size_t size = 70;

Floats sample_values() {
  std::minstd_rand random(1);  // NOLINT(*-msc32-c,*-msc51-cpp,bugprone-random-generator-seed)
  Floats values(count);
  for (float& value : values) {
    value =
        std::ldexp(static_cast<float>(random() % 65) - 32, static_cast<int>(random() % 18) - 13);
  }
  return values;
}

template <class Item, class Make>
std::vector<Item> table_of(const Make& make) {
  std::vector<Item> items(count);
  for (std::size_t i = 0; i < count; ++i) {
    items[i] = static_cast<Item>(make(i));
  }
  return items;
}

TEST_CASE("codes of every width are a stream from the lowest bit up") {
  for (const Kernels& target : kernel_targets()) {
    for (std::uint32_t bits = 1; bits <= 8; ++bits) {
      INFO(target.target, " ", bits);
      const Codes codes =
          table_of<std::uint8_t>([&](std::size_t i) { return (i * i / 3) % (1U << bits); });
      Codes stream(count + 8);
      target.pack(codes, {bits}, stream.data());
      CHECK(codes == table_of<std::uint8_t>(
                         [&](std::size_t i) { return sdk::packed_code(stream.data(), i, bits); }));
      Codes back(count);
      target.unpack(stream.data(), {bits}, back);
      CHECK(back == codes);
    }
    const Codes codes = table_of<std::uint8_t>([](std::size_t i) { return i % 13; });
    Codes stream(count);
    target.pack(codes, {4, true}, stream.data());
    CHECK(codes == table_of<std::uint8_t>(
                       [&](std::size_t i) { return sdk::packed_code(stream.data(), i ^ 1, 4); }));
    Codes back(count);
    target.unpack(stream.data(), {4, true}, back);
    CHECK(back == codes);
  }
}

TEST_CASE("every code has its number") {
  for (const Kernels& target : kernel_targets()) {
    const auto check = [&](Code code, std::size_t codes, const auto& decode) {
      Floats found(count);
      target.to_floats(
          code, table_of<std::uint8_t>([&](std::size_t i) { return i % codes; }).data(), found);
      CHECK(std::ranges::equal(
          found, table_of<float>([&](std::size_t i) {
            return decode(static_cast<std::uint32_t>(i % codes));
          }),
          [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }));
    };
    check(Code::Unsigned, 256, [](std::size_t code) { return code; });
    check(Code::Signed, 256, [](std::size_t code) { return static_cast<int>(code ^ 128) - 128; });
    check(Code::E4m3, 256, [](std::uint32_t code) { return sdk::f8_e4m3fn.decode(code); });
    check(Code::E2m1, 16, [](std::uint32_t code) { return sdk::f4_e2m1.decode(code); });
  }
}

TEST_CASE("decoding gives the bits of converting and then scaling") {
  const Floats scales = sample_values();
  const Floats others = table_of<float>([](std::size_t i) { return i % 7; });
  const Codes codes = table_of<std::uint8_t>([](std::size_t i) { return i * 37 % 123; });
  for (const Kernels& target : kernel_targets()) {
    for (const Code code : {Code::Unsigned, Code::Signed, Code::E4m3, Code::E2m1, Code::E5m2}) {
      for (const Scaling by : {Scaling{size, scales.data(), others.data()},
                               Scaling{1, scales.data(), others.data(), others.data()}}) {
        Floats expected(count);
        target.to_floats(code, codes.data(), expected);
        target.apply_scales(expected, by);
        Floats found(count);
        target.decode(code, codes.data(), by, found);
        CHECK(found == expected);
      }
    }
  }
}

TEST_CASE("each block has its own numbers") {
  const Floats values = sample_values();
  const Floats scales = table_of<float>([](std::size_t i) { return i % 2 == 0 ? 2 : -0.5; });
  const Floats others = table_of<float>([](std::size_t i) { return i % 7; });
  for (const Kernels& target : kernel_targets()) {
    INFO(target.target);
    for (const std::size_t each : {size, std::size_t{1}}) {
      Floats found = values;
      target.apply_scales(found, {each, scales.data(), others.data(), scales.data()});
      CHECK(found == table_of<float>([&](std::size_t i) {
              return ((values[i] - others[i / each]) * scales[i / each]) + scales[i / each];
            }));
    }
    Floats lows(5);
    Floats highs(5);
    target.find_ranges(values, size, lows.data(), highs.data());
    for (std::size_t at = 0; at < count; at += size) {
      const auto range =
          std::ranges::minmax(std::span(values).subspan(at, std::min(size, count - at)));
      CHECK((lows[at / size] == range.min && highs[at / size] == range.max));
    }

    Codes codes(count);
    target.encode_integers(values, size, scales.data(), others.data(), {-8, 7}, codes.data());
    CHECK(codes == table_of<std::uint8_t>([&](std::size_t i) {
            return std::rint(
                       std::clamp((values[i] - others[i / size]) / scales[i / size], -8.0F, 7.0F)) +
                   8;
          }));
    target.encode_floats(values, size, scales.data(), false, sdk::f8_e4m3fn, codes.data());
    CHECK(codes == table_of<std::uint8_t>([&](std::size_t i) {
            return sdk::f8_e4m3fn.encode(std::clamp(values[i] * scales[i / size], -448.0F, 448.0F));
          }));
    target.encode_floats(values, size, scales.data(), true, sdk::f4_e2m1, codes.data());
    CHECK(codes == table_of<std::uint8_t>([&](std::size_t i) {
            return sdk::f4_e2m1.encode((values[i] / scales[i / size]) + 0);
          }));
    target.count_thresholds(values, size, scales.data(), Floats{-1, 0, 4}, codes.data());
    CHECK(codes == table_of<std::uint8_t>([&](std::size_t i) {
            return std::ranges::count_if(Floats{-1, 0, 4}, [&](float threshold) {
              return threshold < values[i] * scales[i / size];
            });
          }));
  }
}

}  // namespace
}  // namespace zt::scaled
