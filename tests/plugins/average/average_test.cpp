#include <cmath>

#include "support/floats.hpp"

namespace zt::testing {
namespace {

struct Models : Workbench {
  // The input, and each of `others` from a file of its own.
  Source average(const TensorInfo& input, const std::vector<TensorInfo>& others,
                 const std::string& weights = {}) {
    Options options;
    for (const TensorInfo& other : others) {
      const std::string name = std::to_string(++files) + (options.empty() ? ".gguf" : ".zt");
      save(Source({.tensors = {other}}, context), name);
      options.emplace_back("with", path(name));
    }
    if (!weights.empty()) {
      options.emplace_back("weights", weights);
    }
    return transform(Source({.tensors = {input}}, context), {.apply = {{"average", options}}});
  }

  int files = 0;
};

TensorInfo pair_of(float first, float second) { return f32_tensor("w", {2}, {first, second}); }

TEST_CASE_FIXTURE(Models, "the mean goes by the weights, which are divided by their sum") {
  CHECK(floats_of(average(pair_of(1, -8), {pair_of(3, 0)}), "w") == Floats{2, -4});
  CHECK(floats_of(average(pair_of(1, -8), {pair_of(5, 0)}, "3:1"), "w") == Floats{2, -6});
  CHECK(floats_of(average(pair_of(0, 4), {pair_of(4, 4), pair_of(8, 0)}, "1:1:2"), "w") ==
        Floats{5, 2});
  CHECK(floats_of(average(pair_of(INFINITY, 1), {pair_of(2, 3)}, "0:1"), "w") == Floats{2, 3});
}

TEST_CASE_FIXTURE(Models, "the result has the input's float type") {
  const auto halves = [](const std::vector<std::uint16_t>& bits) { return bytes_of(bits); };
  const TensorInfo one_and_two = dense("w", {2}, DType::F16, halves({0x3c00, 0x4000}));
  CHECK(bytes_of(average(one_and_two, {pair_of(3, 4)}), "w") == halves({0x4000, 0x4200}));
}

TEST_CASE_FIXTURE(Models, "an f64 that is too large for f32 does not become infinite") {
  const std::vector<double> values = {1e300, 1};
  const TensorInfo large = dense("w", {2}, DType::F64, bytes_of(values));
  CHECK(refusal([&] { save(average(large, {large}), "m.zt"); }).what() ==
        mentions("too large for f32"));
}

TEST_CASE_FIXTURE(Models, "integers pass only where the models agree") {
  const TensorInfo steps = dense("w", {2}, DType::I8, "ab");
  CHECK(bytes_of(average(steps, {steps}), "w") == "ab");
  CHECK(refusal([&] { save(average(steps, {dense("w", {2}, DType::I8, "ac")}), "m.zt"); }).what() ==
        mentions("only floats can be averaged"));
}

TEST_CASE_FIXTURE(Models, "models that do not match are refused") {
  const auto message = [&](const TensorInfo& other) -> std::string {
    return refusal([&] { average(pair_of(1, 2), {other}); }).what();
  };
  CHECK(message(f32_tensor("v", {2}, {1, 2})) == mentions("must have the same tensors"));
  CHECK(message(f32_tensor("w", {1, 2}, {1, 2})) == mentions("f32 [1, 2]"));
  CHECK(message(dense("w", {2}, DType::I8, "ab")) == mentions("i8 [2]"));
  const Source blocks = transform(Source({.tensors = {f32_tensor("w", {32}, Floats(32, 1))}}),
                                  {.quantize = {{"w", {"gguf.q8_0/1"}}}});
  CHECK(message(blocks.tensor("w").info()) == mentions("must be dequantized"));
}

TEST_CASE_FIXTURE(Models, "weights that give no mean, and no other model, are wrong calls") {
  for (const char* weights : {"1", "1:2:3", "1:", "1:-1", "0:0", "1:nan", "1:x"}) {
    CHECK(refusal([&] { average(pair_of(1, 2), {pair_of(3, 4)}, weights); }).rule() == "Usage");
  }
  CHECK(refusal([&] { average(pair_of(1, 2), {}); }).rule() == "Usage");
}

}  // namespace
}  // namespace zt::testing
