// The expected types are llama-quantize's. tests/interop/test_recipes.py compares many more.
#include "transform/recipe.hpp"

#include <algorithm>

#include "support/testing.hpp"

namespace zt {
namespace {

TensorInfo matrix(std::string name, std::uint64_t row = 256, DType dtype = DType::F16) {
  return {.name = std::move(name), .shape = {2, row}, .parts = {{.dtype = dtype}}};
}

std::vector<std::string> targets(std::string_view recipe, std::vector<TensorInfo> tensors,
                                 const Context& context = {}) {
  return plan_recipe(context, {.tensors = std::move(tensors)}, recipe).targets;
}

TEST_CASE("q4_k_m gives more bits to the same layers of 32 as llama-quantize, in any file order") {
  const std::vector<int> sensitive{0, 1, 2, 3, 6, 9, 12, 15, 18, 21, 24, 27, 28, 29, 30, 31};
  std::vector<TensorInfo> tensors;
  std::vector<std::string> expected;
  for (int layer = 31; layer >= 0; --layer) {
    const char* type = std::ranges::count(sensitive, layer) > 0 ? "gguf.q6_k/1" : "gguf.q4_k/1";
    for (const char* role : {".attn_v.weight", ".ffn_down.weight", ".ffn_up.weight"}) {
      tensors.push_back(matrix("blk." + std::to_string(layer) + role));
    }
    expected.insert(expected.end(), {type, type, "gguf.q4_k/1"});
  }
  CHECK(targets("q4_k_m", tensors) == expected);
}

TEST_CASE("the token embedding is the output only where there is no other") {
  CHECK(targets("q4_0", {matrix("token_embd.weight")})[0] == "gguf.q6_k/1");
  CHECK(targets("q4_0", {matrix("token_embd.weight"), matrix("output.weight")}) ==
        std::vector<std::string>{"gguf.q4_0/1", "gguf.q6_k/1"});
}

TEST_CASE("rows that do not fit fall back, with one warning") {
  std::vector<std::string> warnings;
  Context context;
  context.warn = [&](std::string_view message) { warnings.emplace_back(message); };
  const auto found = targets(
      "q5_k_s", {matrix("blk.0.a.weight", 576), matrix("blk.0.b.weight", 48), matrix("c.weight")},
      context);
  CHECK(found == std::vector<std::string>{"gguf.q5_1/1", "f16", "gguf.q5_k/1"});
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].c_str() == testing::mentions("blk.0.a.weight, blk.0.b.weight"));
}

TEST_CASE("vectors, integers, norms, routers and tensors already of their type are left alone") {
  TensorInfo scalar = matrix("blk.0.scalar.weight");
  scalar.shape.clear();
  TensorInfo row = matrix("blk.0.row.weight");
  row.shape = {1, 256};
  TensorInfo done = matrix("blk.0.attn_q.weight", 256, DType::U8);
  done.layout = "gguf.q8_0/1";
  CHECK(targets("q8_0", {scalar, row, done, matrix("blk.0.table.weight", 256, DType::I32),
                         matrix("blk.0.attn_q_norm.weight"), matrix("blk.0.ffn_gate_inp.weight"),
                         matrix("blk.0.attn_q.bias")}) == std::vector<std::string>(7));
}

TEST_CASE("a recipe needs GGUF's names, and q4_k without them is only a layout") {
  const Catalog ours{.tensors = {matrix("blk.0.attn_q.weight")}};
  const Catalog other{.tensors = {matrix("layers.0.wq.weight"), matrix("output.weight")}};
  CHECK(is_recipe("q4_k", ours));
  CHECK(plan_recipe({}, ours, "Q4_K").file_type == 15);
  CHECK_FALSE(is_recipe("q4_k", other));
  CHECK_FALSE(is_recipe("gguf.q8_0/1", ours));
  CHECK(is_recipe("q4_k_m", other));
  const Error error = testing::refusal([&] { plan_recipe({}, other, "q4_k_m"); });
  CHECK(error.what() == testing::mentions("--quantize gguf.q4_k/1"));
}

TEST_CASE("a type's file type is the number that llama.cpp gives it") {
  CHECK(file_type_of("f32") == 0U);
  CHECK(file_type_of("bf16") == 32U);
  CHECK(file_type_of("gguf.q8_0/1") == 7U);
  CHECK(file_type_of("gguf.q3_k/1") == 12U);
  CHECK_FALSE(file_type_of("zt.mx/1").has_value());
}

}  // namespace
}  // namespace zt
