// The expected types are llama-quantize's. tests/interop/test_recipes.py compares many more.
#include <algorithm>

#include "support/testing.hpp"
#include "zt/transform.hpp"

namespace zt {
namespace {

TensorInfo zeros(std::string name, std::uint64_t rows, std::uint64_t row, DType dtype) {
  return testing::dense(std::move(name), {rows, row}, dtype,
                        std::string(rows * row * width(dtype), '\0'));
}

TensorInfo matrix(std::string name, std::uint64_t row = 256, DType dtype = DType::F32) {
  return zeros(std::move(name), 2, row, dtype);
}

Source quantized(const std::string& recipe, const std::vector<TensorInfo>& tensors,
                 const Context& context = {}) {
  const Catalog catalog{.tensors = tensors,
                        .attributes = Value::map({{"general.architecture", "llama"}})};
  return transform(Source(catalog, context), {.quantize = {{"", {recipe}}}});
}

// The new type of each tensor; empty for one that is left alone.
std::vector<std::string> targets(const std::string& recipe, const std::vector<TensorInfo>& tensors,
                                 const Context& context = {}) {
  const Source result = quantized(recipe, tensors, context);
  std::vector<std::string> types;
  for (const TensorInfo& tensor : result.catalog().tensors) {
    const std::string_view type = tensor.layout == "dense" ? to_string(tensor.parts[0].dtype)
                                                           : std::string_view(tensor.layout);
    types.emplace_back(tensor.parts[0].location.store ? "" : type);
  }
  return types;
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
  const TensorInfo scalar = testing::dense("blk.0.scalar.weight", {}, DType::F32, "four");
  const TensorInfo row = zeros("blk.0.row.weight", 1, 256, DType::F32);
  TensorInfo done =
      testing::dense("blk.0.attn_q.weight", {2, 32}, DType::U8, std::string(68, '\0'));
  done.layout = "gguf.q8_0/1";
  done.attributes = Vocabulary().describe(done.layout)["attributes"];
  CHECK(targets("q8_0", {scalar, row, done, matrix("blk.0.table.weight", 256, DType::I32),
                         matrix("blk.0.attn_q_norm.weight"), matrix("blk.0.ffn_gate_inp.weight"),
                         matrix("blk.0.attn_q.bias")}) == std::vector<std::string>(7));
}

TEST_CASE("a recipe needs GGUF's names, and q4_k without them is only a layout") {
  const std::vector ours = {matrix("blk.0.attn_q.weight"), matrix("output.weight")};
  const std::vector other = {matrix("layers.0.wq.weight"), matrix("output.weight")};
  CHECK(targets("q4_k", ours)[1] == "gguf.q6_k/1");
  CHECK(quantized("Q4_K", ours).attribute("general.file_type").as_unsigned() == 15);
  CHECK(targets("q4_k", other)[1] == "gguf.q4_k/1");
  CHECK(targets("gguf.q4_k/1", ours)[1] == "gguf.q4_k/1");
  CHECK(testing::remedies_of(testing::refusal([&] { quantized("q4_k_m", other); })) ==
        "quantize gguf.q4_k/1");
}

TEST_CASE("a type's file type is the number that llama.cpp gives it") {
  const auto file_type = [](const std::string& type) {
    const Catalog catalog{.tensors = {matrix("blk.0.attn_q.weight", 256, DType::F16)},
                          .attributes = Value::map({{"general.architecture", "llama"},
                                                    {"general.file_type", Value::integer(1)}})};
    return transform(Source(catalog), {.quantize = {{"*", {type}}}}).attribute("general.file_type");
  };
  CHECK(file_type("f32").as_unsigned() == 0);
  CHECK(file_type("bf16").as_unsigned() == 32);
  CHECK(file_type("gguf.q8_0/1").as_unsigned() == 7);
  CHECK(file_type("gguf.q3_k/1").as_unsigned() == 12);
  CHECK(file_type("zt.mx/1").is_null());
}

}  // namespace
}  // namespace zt
