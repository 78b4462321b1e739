#include "fuzz/targets/models.hpp"

#include "base/value.hpp"
#include "fuzz/targets/harness.hpp"
#include "support/testing.hpp"

namespace zt::fuzz {

using testing::bytes_of;
using testing::dense;
using testing::make_part;
using testing::noise;

Value sample_attributes() {
  using Kind = Value::Kind;
  const Value odd_nan = Value::from_bits(Kind::F32, 0x7fc00123);
  const Value small = Value::integer(7, Kind::U8);
  const Value row = Value::map({{"n", Value::array({small})}});
  return Value::map({
      {"text", "naïve\n"},
      {"not utf-8", "\xff\xfe"},
      {"i16", Value::integer(-300, Kind::I16)},
      {"u64", Value::integer(UINT64_MAX, Kind::U64)},
      {"f64", Value::real(0.1, Kind::F64)},
      {"floats", Value::array({odd_nan, Value::real(1.5, Kind::F32)})},
      {"null", Value()},
      {"bytes", Value::bytes(std::as_bytes(std::span("\0\1", 2)))},
      {"words", Value::array({"", "a"})},
      {"none", Value::array({}, Kind::U16)},
      {"mixed", Value::array({"a", small, Value::boolean(false)})},
      {"rows", Value::array({row, row})},
      {"map", Value::map({{"z", small}, {small, Value::boolean(true)}})},
  });
}

Catalog dense_model() {
  return {.tensors = {dense("z.weight", {3, 2}, DType::F16, noise(12, 1)),
                      dense("scalar", {}, DType::F64, noise(8, 2)),
                      dense("empty", {2, 0}, DType::F32, ""),
                      dense("a/naïve", {5}, DType::I8, noise(5, 3))},
          .attributes = Value::map({{"general.architecture", "llama"}})};
}

Catalog block_model() {
  return {.tensors = {{.name = "q",
                       .shape = {1, 32},
                       .layout = "gguf.q8_0/1",
                       .attributes = parse_json(R"({"elems_per_block":32,"block_bytes":34})", {}),
                       .parts = {make_part("data", DType::U8, noise(34, 4))}},
                      dense("b", {2}, DType::BF16, noise(4, 5))},
          .attributes = sample_attributes()};
}

Catalog layout_model() {
  const auto indices = [](const char* name, const std::vector<std::uint32_t>& numbers) {
    return make_part(name, DType::U32, bytes_of(numbers));
  };
  const PartInfo values = make_part("values", DType::I8, "abc");
  const Value group = parse_json(
      R"({"bits":4,"group_size":4,"axis":1,"scale_form":"f16_factors","packing":{"word":"u32",)"
      R"("order":"lsb_first","per_word":8},"zero_point":{"form":"implied","value":8}})",
      {});
  const Value block = parse_json(R"({"block_size":4,"scale_form":"e8m0_exponent"})", {});
  return {
      .tensors = {
          dense("flags", {2}, DType::U8, "\1\1", "bool"),
          {"csr",
           {2, 3},
           "zt.sparse_csr/1",
           {},
           {values, indices("indices", {0, 2, 1}), indices("indptr", {0, 2, 3})}},
          {"coo", {2, 3}, "zt.sparse_coo/1", {}, {values, indices("coords", {1, 0, 0, 1, 2, 0})}},
          {"group",
           {1, 8},
           "zt.quant_group/1",
           group,
           {indices("data", {7}), make_part("scales", DType::F16, "scal")}},
          {"mx",
           {2, 4},
           "zt.mx/1",
           block,
           {make_part("data", DType::U8, "data", "f4_e2m1"),
            make_part("scales", DType::U8, "sc", "f8_e8m0")}},
      }};
}

Source source_of(Catalog catalog) {
  Context roomy = context();
  roomy.limits = {};
  return Source(std::move(catalog), roomy);
}

}  // namespace zt::fuzz
