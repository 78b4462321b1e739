// Both layouts against the equations of their specifications, written out an element at a time.
#include <hwy/targets.h>

#include <cmath>
#include <cstring>

#include "base/fail.hpp"
#include "base/value.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "support/testing.hpp"
#include "zt/abi/plugin.h"
#include "zt/sdk/minifloat.hpp"
#include "zt/transform.hpp"

namespace zt {
namespace {

using testing::make_part;
using testing::mentions;
using testing::noise;

Context context() { return {.plugins = Plugins({.linked = {zt_plugin_entry}, .search = false})}; }

// Of a tensor [4, 8, 16] with groups of 4 along `axis`.
constexpr std::array<std::uint64_t, 3> shape = {4, 8, 16};
constexpr std::size_t count = 512;
constexpr std::size_t groups = count / 4;
std::size_t group_of(std::size_t element, std::size_t axis) {
  std::array index = {element / 128, element / 16 % 8, element % 16};
  std::array sizes = shape;
  index.at(axis) /= 4;
  sizes.at(axis) /= 4;
  return (((index[0] * sizes[1]) + index[1]) * sizes[2]) + index[2];
}

void check_values(TensorInfo tensor, const std::function<float(std::size_t)>& equation) {
  tensor.name = "t";
  tensor.shape.assign(shape.begin(), shape.end());
  std::vector<float> expected(count);
  for (std::size_t i = 0; i < count; ++i) {
    expected[i] = equation(i);
  }
  const Context plugins = context();
  plugins.plugins.vocabulary().check(tensor);
  CHECK_NOTHROW(expect_values(all_values(plugins, tensor), expected));
  CHECK_NOTHROW(expect_ranges(plugins, tensor, expected));
}

struct Words {
  int code(const std::string& bytes, std::size_t index) const {
    const std::size_t per_word = 8 * width(dtype) / bits;
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[index / per_word * width(dtype)], width(dtype));
    const std::size_t slot =
        order == "lsb_first" ? index % per_word : per_word - 1 - (index % per_word);
    const int value = static_cast<int>((word >> (slot * bits)) % (1U << bits));
    return is_signed && value >= 1 << (bits - 1) ? value - (1 << bits) : value;
  }

  DType dtype;
  std::size_t bits;
  std::string order;
  std::string zero_point;
  bool is_signed = false;
};

TEST_CASE("zt.quant_group/1 is read in every packing, with every zero point, along every axis") {
  const std::string packed = R"({"form": "tensor", "packing": "same_as_data"})";
  const std::string plain = R"({"form": "tensor", "packing": "plain"})";
  const std::string implied = R"({"form": "implied", "value": -3})";
  const std::string none = R"({"form": "none"})";
  const std::vector<float> scales = sample_weights(groups);
  for (const Words& words :
       {Words{DType::I32, 4, "lsb_first", packed}, Words{DType::U32, 4, "msb_first", packed},
        Words{DType::U64, 2, "msb_first", implied}, Words{DType::U8, 2, "lsb_first", plain},
        Words{DType::U16, 8, "msb_first", none}, Words{DType::I8, 8, "lsb_first", plain, true},
        Words{DType::I16, 4, "lsb_first", none, true}}) {
    const std::string data = noise(count * words.bits / 8);
    const std::string zeros =
        noise(words.zero_point == plain ? groups : groups * words.bits / 8, 1);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string attributes = fmt::format(
          R"({{"bits": {}, "group_size": 4, "axis": {}, "scale_form": "f32_factors", "zero_point": {},
               "packing": {{"word": "u{}", "order": "{}", "per_word": {}}}}})",
          words.bits, axis, words.zero_point, 8 * width(words.dtype), words.order,
          8 * width(words.dtype) / words.bits);
      INFO(attributes);
      TensorInfo tensor{.layout = "zt.quant_group/1",
                        .attributes = parse_json(attributes, {}),
                        .parts = {make_part("data", words.dtype, data),
                                  make_part("scales", DType::F32, testing::bytes_of(scales))}};
      if (words.zero_point == plain || words.zero_point == packed) {
        // Packed zero points have the words of `data`, whatever their own dtype.
        const bool bytes = words.zero_point == plain || axis == 1;
        tensor.parts.push_back(make_part("zeros", bytes ? DType::I8 : words.dtype, zeros));
      }
      check_values(tensor, [&](std::size_t i) {
        const std::size_t group = group_of(i, axis);
        int zero = words.zero_point == implied ? -3 : 0;
        zero += words.zero_point == plain ? static_cast<std::int8_t>(zeros[group]) : 0;
        zero += words.zero_point == packed ? words.code(zeros, group) : 0;
        return static_cast<float>(words.code(data, i) - zero) * scales[group];
      });
    }
  }
}

TEST_CASE("zt.mx/1 is read in every element type, along every axis") {
  const std::string scales = std::string("\x00\xff\xfe", 3) + noise(groups - 3, 1);
  for (const auto& [type, bits] : {std::pair("f4_e2m1", 4),
                                   {"ztconvert.f6_e2m3/1", 6},
                                   {"f8_e4m3fn", 8},
                                   {"f8_e5m2", 8},
                                   {"", 8}}) {
    const bool integers = *type == 0;
    const PartInfo data =
        make_part("data", integers ? DType::I8 : DType::U8, noise(count * bits / 8), type);
    const std::vector<float> elements = all_values(context(), {.shape = {count}, .parts = {data}});
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Value attributes = Value::map({{"block_size", Value::integer(4)},
                                           {"axis", Value::integer(axis)},
                                           {"scale_form", "e8m0_exponent"}});
      check_values({.layout = "zt.mx/1",
                    .attributes = attributes,
                    .parts = {data, make_part("scales", DType::U8, scales, "f8_e8m0")}},
                   [&](std::size_t i) {
                     const int scale = static_cast<std::uint8_t>(scales[group_of(i, axis)]);
                     return scale == 255 ? NAN
                                         : std::ldexp(elements[i], scale - (integers ? 133 : 127));
                   });
    }
  }
}

// Rows of 72: weights, then zeros, a constant, one sign, tiny values and an outlier.
constexpr std::size_t row = 72;
std::vector<float> hard_weights() {
  std::vector<float> weights = sample_weights(8 * row);
  for (std::size_t i = 0; i < row; ++i) {
    weights[(3 * row) + i] = 0;
    weights[(4 * row) + i] = 0.25;
    weights[(5 * row) + i] = -std::abs(weights[i]);
    weights[(6 * row) + i] *= i < 36 ? 1e-9F : 1e-40F;
  }
  weights.back() = 500;
  return weights;
}

Tensor quantize(const std::vector<float>& weights, const ProfileChoice& choice) {
  const Catalog catalog{.tensors = {*dense_f32({weights.size() / row, row}, weights)}};
  return transform(Source(catalog, context()), {.quantize = {{"*", choice}}}).tensor("sample");
}

std::string all_bytes(const Tensor& tensor) {
  std::string bytes;
  for (const Part& part : tensor.parts()) {
    bytes += testing::bytes_of(part);
  }
  return bytes;
}

// Runs `body` on every target that this processor has, where all must give the same bytes.
void on_every_target(const std::function<Tensor()>& body) {
  const std::string best = all_bytes(body());
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    INFO(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    CHECK(all_bytes(body()) == best);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_CASE(
    "zt.quant_group/1 is within half a step of every value, and its step is no longer than need "
    "be") {
  const std::vector<float> weights = hard_weights();
  for (const auto& [bits, symmetric, scales, size] : {std::tuple(4, false, "f16", 36),
                                                      {4, true, "bf16", 9},
                                                      {2, false, "f32", 72},
                                                      {8, false, "bf16", 0},
                                                      {8, true, "f16", 24},
                                                      {2, true, "f16", 3}}) {
    const Options options = {{"bits", std::to_string(bits)},
                             {"symmetric", symmetric ? "true" : "false"},
                             {"scales", scales},
                             {"group_size", std::to_string(size)}};
    const std::size_t group = size != 0 ? size : row;
    const double steps = (1 << bits) - (symmetric ? 2 : 1);
    on_every_target([&, symmetric = symmetric] {
      const Tensor tensor = quantize(weights, {"quant_group", options});
      const std::vector<float> values = all_values(context(), tensor.info());
      for (std::size_t i = 0; i < weights.size(); ++i) {
        const auto [low, high] =
            std::ranges::minmax(std::span(weights).subspan(i / group * group, group));
        const double range =
            symmetric ? 2 * std::max(-low, high) : std::max(high, 0.F) - std::min(low, 0.F);
        REQUIRE(std::abs(values[i] - weights[i]) <= (range / steps * 0.505) + 0x1p-25);
      }
      return tensor;
    });
  }
}

TEST_CASE("zt.mx/1 follows the conversion of the OCP specification") {
  const std::vector<float> weights = hard_weights();
  struct Type {
    const char* name;
    sdk::Minifloat format;
    int top_exponent;
    float largest;
  };
  for (const Type& type :
       {Type{"f4_e2m1", sdk::f4_e2m1, 2, 6}, Type{"f8_e5m2", sdk::f8_e5m2, 15, 57344},
        Type{"f8_e4m3fn", sdk::f8_e4m3fn, 8, 448}, Type{"i8", {}, 0, 127.F / 64}}) {
    on_every_target([&] {
      const Tensor tensor = quantize(weights, {"mx", {{"type", type.name}, {"block_size", "36"}}});
      const std::vector<float> values = all_values(context(), tensor.info());
      for (std::size_t i = 0; i < weights.size(); ++i) {
        const auto [low, high] = std::ranges::minmax(std::span(weights).subspan(i / 36 * 36, 36));
        const int exponent =
            std::max(std::ilogb(std::max({-low, high, 1e-45F})) - type.top_exponent, -127);
        const float held =
            std::clamp(std::ldexp(weights[i], -exponent), -type.largest, type.largest);
        const float rounded = type.top_exponent == 0 ? std::rint(held * 64) / 64
                                                     : type.format.decode(type.format.encode(held));
        REQUIRE(values[i] == std::ldexp(rounded, exponent));
      }
      return tensor;
    });
  }
}

TEST_CASE("what cannot be quantized is refused, saying what to do") {
  const auto refused = [](float value, const ProfileChoice& choice) {
    return std::string(
        testing::refusal([&] { all_bytes(quantize(std::vector(row, value), choice)); }).what());
  };
  CHECK(refused(1, {"mx"}) == mentions("rows of 72 elements are no whole number of groups of 32"));
  CHECK(refused(1, {"mx", {{"block_size", "1"}}}) == mentions("at least 2"));
  CHECK(refused(1, {"quant_group", {{"group_size", "-1"}}}) == mentions("at least 0"));
  CHECK(refused(1e7, {"quant_group", {{"group_size", "0"}}}) == mentions("scales=f32"));
}

}  // namespace
}  // namespace zt
