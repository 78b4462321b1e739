// Each packing against its formula, on random bits and at sizes that the libraries' samples lack.
// tests/interop/test_prequantized.py compares with the libraries.
#include "support/floats.hpp"
#include "zt/sdk/minifloat.hpp"

namespace zt::testing {
namespace {

using Shape = std::vector<std::uint64_t>;

struct Packed : Workbench {
  // Gives its bytes.
  std::string add_noise(const std::string& name, const Shape& shape, DType dtype,
                        const std::string& type = {}) {
    std::uint64_t length = width(dtype);
    std::ranges::for_each(shape, [&](std::uint64_t extent) { length *= extent; });
    const std::string bytes = noise(length, catalog.tensors.size() + 1);
    catalog.tensors.push_back(dense(name, shape, dtype, bytes, type));
    return bytes;
  }
  // Scale i is i + 1.
  void add_scales(const std::string& name, std::uint64_t rows, std::uint64_t columns) {
    Floats scales(rows * columns);
    std::ranges::generate(scales, [next = 0.0F]() mutable { return ++next; });
    catalog.tensors.push_back(f32_tensor(name, {rows, columns}, scales));
  }
  void state(const std::string& settings) {
    catalog.attributes = Value::map({{"quantization_config", "{" + settings + "}"}});
  }
  Source changed(const Transforms& transforms) const {
    return transform(Source(catalog, context), transforms);
  }

  // Reads it through a dense copy, whose pieces start anywhere in a row.
  template <class Formula>
  void check_values(const std::string& name, const Shape& shape, const Formula& formula) const {
    const Source result = changed({.dequantize = "f32"});
    CHECK(names_of(result) == name + " ");
    REQUIRE(result.tensor(name).info().shape == shape);
    const Floats found = floats_of(result, name);
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
      wrong += found[i] == formula(i / shape.back(), i % shape.back()) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }

  Catalog catalog;
};

// Of the stream in every `step`th word from word `first`.
float code_at(const std::string& words, std::size_t first, std::size_t step, std::size_t index,
              std::size_t bits) {
  unsigned code = 0;
  for (std::size_t bit = index * bits, place = 0; place < bits; ++bit, ++place) {
    const auto byte =
        static_cast<unsigned char>(words[(4 * (first + (bit / 32 * step))) + (bit % 32 / 8)]);
    code |= ((byte >> (bit % 8)) & 1U) << place;
  }
  return static_cast<float>(code);
}

float number(std::size_t integer) { return static_cast<float>(integer); }

TEST_CASE_FIXTURE(Packed,
                  "GPTQ's codes of three bits cross words, and its last group may be short") {
  state(R"("quant_method": "gptq", "bits": 3, "group_size": 64, "checkpoint_format": "gptq_v2")");
  const std::string codes = add_noise("l.qweight", {33, 224}, DType::I32);
  const std::string zeros = add_noise("l.qzeros", {6, 21}, DType::I32);
  add_scales("l.scales", 6, 224);
  check_values("l.weight", {224, 352}, [&](std::size_t n, std::size_t k) {
    return (code_at(codes, n, 224, k, 3) - code_at(zeros, k / 64 * 21, 1, n, 3)) *
           number((k / 64 * 224) + n + 1);
  });
}

TEST_CASE_FIXTURE(Packed, "AWQ interleaves the outputs of a word") {
  state(R"("quant_method": "awq", "bits": 4, "group_size": 8, "version": "GEMM")");
  const std::string codes = add_noise("l.qweight", {24, 5}, DType::I32);
  const std::string zeros = add_noise("l.qzeros", {3, 5}, DType::I32);
  add_scales("l.scales", 3, 40);
  check_values("l.weight", {40, 24}, [&](std::size_t n, std::size_t k) {
    const std::size_t place = (n / 8 * 8) + (n % 8 / 2) + (n % 2 * 4);
    return (code_at(codes, k * 5, 1, place, 4) - code_at(zeros, k / 8 * 5, 1, place, 4)) *
           number((k / 8 * 40) + n + 1);
  });
}

TEST_CASE_FIXTURE(Packed, "compressed-tensors pads rows of codes and columns of zero points") {
  state(
      R"("quant_method": "compressed-tensors", "format": "pack-quantized", "config_groups": {"g": {"targets": ["l"],
           "weights": {"num_bits": 5, "symmetric": false, "strategy": "group", "group_size": 10}}})");
  const std::string codes = add_noise("l.weight_packed", {9, 4}, DType::I32);
  const std::string zeros = add_noise("l.weight_zero_point", {2, 3}, DType::I32);
  add_scales("l.weight_scale", 9, 3);
  std::vector<std::int32_t> groups(21);
  std::ranges::generate(groups, [next = 0]() mutable { return next++ % 3; });
  catalog.tensors.push_back(dense("l.weight_g_idx", {21}, DType::I32, bytes_of(groups)));
  catalog.tensors.push_back(
      dense("l.weight_shape", {2}, DType::I64, bytes_of<std::int64_t>({9, 21})));
  check_values("l.weight", {9, 21}, [&](std::size_t n, std::size_t k) {
    return (code_at(codes, n * 4, 1, k, 5) - code_at(zeros, k % 3, 3, n, 5)) *
           number((n * 3) + (k % 3) + 1);
  });

  catalog.tensors.back() =
      dense("l.weight_shape", {2}, DType::I64, bytes_of<std::int64_t>({9, INT64_MIN + 21}));
  CHECK(refusal([&] { changed({.lift = true}); }).what() == mentions("weight_shape"));
}

TEST_CASE_FIXTURE(Packed, "gpt-oss's experts are transposed one by one") {
  const std::string codes = add_noise("e.down_proj_blocks", {3, 40, 2, 16}, DType::U8);
  std::string scales = noise(240, 9);
  std::ranges::for_each(scales, [](char& scale) { scale &= 0x7f; });
  catalog.tensors.push_back(dense("e.down_proj_scales", {3, 40, 2}, DType::U8, scales));
  check_values("e.down_proj", {3, 64, 40}, [&](std::size_t row, std::size_t n) {
    const std::size_t stored = (((row / 64 * 40) + n) * 64) + (row % 64);
    return sdk::f4_e2m1.decode(static_cast<std::uint32_t>(code_at(codes, 0, 1, stored, 4))) *
           sdk::decode_e8m0(scales[stored / 32]);
  });
}

TEST_CASE_FIXTURE(Packed, "stacked FP8 experts have short blocks at the edges of each") {
  state(R"("quant_method": "fp8", "weight_block_size": [2, 3])");
  catalog.tensors = {dense("e.up_proj", {2, 3, 4}, DType::U8, std::string(24, '\x40'), "f8_e4m3fn"),
                     f32_tensor("e.up_proj_scale_inv", {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8})};
  check_values("e.up_proj", {2, 3, 4}, [](std::size_t row, std::size_t k) {
    return 2 * number((row / 3 * 4) + (row % 3 / 2 * 2) + (k / 3) + 1);
  });
}

TEST_CASE_FIXTURE(
    Packed, "a weight in i8 among FP8 has two FP4 codes in a byte, and a norm keeps its scale") {
  state(R"("quant_method": "fp8")");
  const std::string codes = add_noise("l.weight", {2, 16}, DType::I8);
  catalog.tensors.push_back(dense("l.scale", {2, 1}, DType::U8, "\x7f\x7e", "f8_e8m0"));
  check_values("l.weight", {2, 32}, [&](std::size_t n, std::size_t k) {
    return sdk::f4_e2m1.decode(static_cast<std::uint32_t>(code_at(codes, n * 4, 1, k, 4))) /
           number(n + 1);
  });
  catalog.tensors.push_back(f32_tensor("norm.scale", {1}, {1}));
  CHECK(names_of(changed({.lift = true})) == "l.weight norm.scale ");
}

TEST_CASE_FIXTURE(Packed, "side tensors that cannot be lifted stop every change of type") {
  for (const auto& [name, scheme] :
       {std::pair("l.weight_scale_inv", "FP8"), {"l.qweight", "AWQ"}}) {
    catalog.tensors = {f32_tensor("l.bias", {1}, {1}), f32_tensor(name, {1, 2}, {1, 2})};
    for (const Transforms& change :
         {Transforms{.exclude = {name}, .cast = "f16"}, Transforms{.dequantize = "f16"},
          Transforms{.quantize = {{"", {"mx"}}}}}) {
      CHECK(refusal([&] { changed(change); }).what() == mentions(scheme));
    }
    CHECK_NOTHROW(changed({.include = {"*"}}));
  }
}

}  // namespace
}  // namespace zt::testing
