#include "ggml/kernels.hpp"

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "known_answers.hpp"
#include "support/testing.hpp"

namespace zt::ggml {
namespace {

using testing::bytes_of;

// The inputs are those of known_answers.py.
std::uint32_t mix(std::size_t index) {
  auto word = static_cast<std::uint32_t>((index + 1) * 0x9E3779B1U);
  word = (word ^ word >> 15) * 0x85EBCA6BU;
  return word ^ word >> 13;
}

// Rows of 256 in nine shapes, each at sizes from the least float to nearly the greatest.
std::vector<float> hard_weights() {
  constexpr std::array exponents{-149, -140, -128, -126, -75, -50, -30, -20, -14, -6,
                                 -5,   -4,   0,    9,    17,  24,  45,  64,  125};
  std::vector<float> weights(256 * 9 * exponents.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::uint32_t word = mix(i);
    const double bell = ((word & 0xFFF) + (word >> 12 & 0xFFF) - 4095.0) / 4096;
    const std::array shapes{bell,
                            std::abs(bell),
                            -std::abs(bell),
                            0.75,
                            word >> 24 < 4 ? bell : bell / 512,
                            std::copysign(0.0, bell),
                            static_cast<int>(bell * 8) / 8.0,
                            std::ldexp(bell, -3 * static_cast<int>(i / 16 % 8)),
                            1 - (word >> 28) * 0x1p-24};
    weights[i] = static_cast<float>(std::ldexp(shapes[i / 256 % 9], exponents[i / 256 / 9]));
  }
  return weights;
}

// In five shapes, a row of 256 each.
std::vector<float> hard_importance(std::size_t count) {
  std::vector<float> importance(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint32_t word = mix(i + (1U << 20));
    const double spread = ((word & 0xFFF) + 1) / 1024.0;
    const std::array shapes{spread, 1.0, spread * (word >> 31),
                            spread * static_cast<double>(i / 32 % 3),
                            std::ldexp(spread, static_cast<int>(word >> 27) - 16)};
    importance[i] = static_cast<float>(shapes[i / 256 % 5]);
  }
  return importance;
}

bool has_grid(const Encoder& encoder) {
  return encoder.type.starts_with("iq") && !encoder.type.starts_with("iq4");
}

// On the greater sizes, ggml's grid encoders abort.
constexpr std::size_t grid_elements = 256 * 9 * 16;

std::span<const float> answered(const Encoder& encoder, std::span<const float> weights) {
  return has_grid(encoder) ? weights.first(grid_elements) : weights;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::size_t i = 0; i < count; ++i) {
    bytes[i] = static_cast<char>(mix(i) >> 24);
  }
  return bytes;
}

std::uint64_t fnv1a(std::string_view bytes) {
  std::uint64_t digest = 0xCBF29CE484222325;
  for (const char byte : bytes) {
    digest = (digest ^ static_cast<std::uint8_t>(byte)) * 0x100000001B3;
  }
  return digest;
}

// Blocks are at an odd address, and end where their allocation does.
std::string encode(const Encoder& encoder, std::span<const float> values,
                   const float* importance = nullptr, std::size_t row = 256) {
  const std::size_t count = values.size() / encoder.elements;
  std::vector<char> buffer(1 + count * encoder.bytes, '?');
  void* part = buffer.data() + 1;
  if (importance != nullptr && encoder.weighted != nullptr) {
    encoder.weighted(values.data(), importance, count, &part);
  } else if (importance != nullptr && encoder.weighted_rows != nullptr) {
    encoder.weighted_rows(values.data(), importance, values.size() / row, row, &part);
  } else {
    encoder.run(values.data(), count, &part);
  }
  return {buffer.begin() + 1, buffer.end()};
}

// Every NaN comes out as the same one.
std::vector<float> decode(const Decoder& decoder, std::string_view blocks) {
  const std::size_t count = blocks.size() / decoder.bytes;
  std::vector<char> buffer(1 + blocks.size());
  std::ranges::copy(blocks, buffer.begin() + 1);
  std::vector<float> values(count * decoder.elements);
  const void* part = buffer.data() + 1;
  decoder.run(&part, count, values.data());
  std::ranges::replace_if(values, [](float value) { return std::isnan(value); }, NAN);
  return values;
}

template <class K>
K named(const std::vector<K>& kernels, std::string_view type) {
  const auto found = std::ranges::find(kernels, type, &K::type);
  REQUIRE(found != kernels.end());
  return *found;
}

void on_every_target(const std::function<void()>& body) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    INFO("target ", std::string(hwy::TargetName(target)));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_CASE("choosing a target changes the code that runs") {
  std::vector<Encode*> seen;
  on_every_target([&] {
    CHECK(std::ranges::count(seen, encoders().front().run) == 0);
    seen.push_back(encoders().front().run);
  });
}

TEST_CASE("every target encodes as ggml does") {
  const std::vector<float> weights = hard_weights();
  on_every_target([&] {
    for (const Encoder& encoder : encoders()) {
      CAPTURE(encoder.type);
      REQUIRE((encoder.run != nullptr) == encoded_by_ggml.contains(encoder.type));
      if (encoder.run != nullptr) {
        CHECK(fnv1a(encode(encoder, answered(encoder, weights))) ==
              encoded_by_ggml.at(encoder.type));
      }
    }
  });
}

TEST_CASE("every target encodes with importance as ggml does") {
  const std::vector<float> weights = hard_weights();
  const std::vector<float> importance = hard_importance(weights.size());
  CHECK(encoders().size() == weighted_by_ggml.size());
  on_every_target([&] {
    for (const Encoder& encoder : encoders()) {
      CAPTURE(encoder.type);
      CHECK(fnv1a(encode(encoder, answered(encoder, weights), importance.data())) ==
            weighted_by_ggml.at(encoder.type));
    }
  });
}

TEST_CASE("where ggml aborts, the targets agree on blocks that decode to no finite value") {
  const std::vector<float> weights = hard_weights();
  const auto huge = std::span(weights).subspan(grid_elements);
  const std::vector<float> importance(huge.size(), 1);
  std::map<std::string_view, std::string> first;
  on_every_target([&] {
    for (const Encoder& encoder : encoders()) {
      CAPTURE(encoder.type);
      if (has_grid(encoder)) {
        const std::string blocks = encode(encoder, huge, importance.data());
        CHECK(fnv1a(first.try_emplace(encoder.type, blocks).first->second) == fnv1a(blocks));
        const auto values =
            decode(named(decoders(), encoder.type), blocks.substr(0, encoder.bytes));
        CHECK(std::ranges::none_of(values, [](float value) { return std::isfinite(value); }));
      }
    }
  });
}

TEST_CASE("every target decodes as ggml does") {
  on_every_target([] {
    for (const auto& answer : decoded_by_ggml) {
      CAPTURE(answer.first);
      const Decoder decoder = named(decoders(), answer.first);
      CHECK(fnv1a(bytes_of(decode(decoder, random_bytes(301 * decoder.bytes)))) == answer.second);
    }
  });
}

TEST_CASE("a row's bytes do not depend on how many are encoded with it") {
  const std::vector<float> weights = hard_weights();
  for (const Encoder& encoder : encoders()) {
    CAPTURE(encoder.type);
    const auto values = std::span(weights).subspan(256 * 9 * 9, 40 * encoder.elements);
    const std::vector<float> importance = hard_importance(values.size());
    const auto encode_last = [&](std::size_t count, bool weighted) {
      const std::size_t first = values.size() - count * encoder.elements;
      return encode(encoder, values.subspan(first), weighted ? importance.data() + first : nullptr,
                    encoder.elements);
    };
    for (const bool weighted : {encoder.run == nullptr, true}) {
      const std::string whole = encode_last(40, weighted);
      for (const std::size_t count : {0, 1, 7, 8, 9, 16, 17, 33}) {
        CHECK(encode_last(count, weighted) == whole.substr(whole.size() - count * encoder.bytes));
      }
    }
  }
}

TEST_CASE("q8_1 is an f16 scale, a sum that decoding ignores, and 32 signed bytes") {
  std::string block("\x00\xB8\x12\x34", 4);  // -0.5
  std::vector<float> expected;
  for (int code = -128; code < 128; code += 8) {
    block += static_cast<char>(code);
    expected.push_back(-0.5F * static_cast<float>(code));
  }
  on_every_target([&] { CHECK(decode(named(decoders(), "q8_1"), block) == expected); });
}

TEST_CASE("q8_k is an f32 scale, 256 signed bytes, and sums that decoding ignores") {
  std::string blocks;
  std::vector<float> expected;
  for (const float scale : {0.1F, -3e20F}) {
    blocks += bytes_of(std::vector{scale});
    for (int code = -128; code < 128; ++code) {
      blocks += static_cast<char>(code);
      expected.push_back(scale * static_cast<float>(code));
    }
    blocks += random_bytes(32);
  }
  on_every_target([&] { CHECK(decode(named(decoders(), "q8_k"), blocks) == expected); });
}

TEST_CASE("q2_0 is an f16 scale and 64 codes for -1 to 2, the first in the lowest bits") {
  std::string block("\x00\x42", 2);  // 3
  block += "\xE4" + std::string(14, '\x55') + "\x1B";
  std::vector<float> expected{-3, 0, 3, 6};
  expected.resize(60, 0);
  expected.insert(expected.end(), {6, 3, 0, -3});
  on_every_target([&] { CHECK(decode(named(decoders(), "q2_0"), block) == expected); });
}

}  // namespace
}  // namespace zt::ggml
