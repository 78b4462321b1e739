// Metadata and data rules, from the profiles' specifications.
#include "profiles/rules.hpp"

#include <numeric>

#include "base/value.hpp"
#include "bridge/services.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "profiles/profile.hpp"
#include "support/testing.hpp"

namespace zt {
namespace {

using testing::make_part;
using testing::mentions;
using testing::refusal;

// Metadata rules read no bytes, so these parts have none.
PartInfo part(std::string name, DType dtype, std::uint64_t length, std::string type = {}) {
  return {.name = std::move(name), .dtype = dtype, .type = std::move(type), .length = length};
}

TensorInfo tensor(std::string layout, std::vector<std::uint64_t> shape, std::string_view attributes,
                  std::vector<PartInfo> parts) {
  return {"t", std::move(shape), std::move(layout), parse_json(attributes, {}), std::move(parts)};
}

// `base` passes, and each edit of it breaks the rule in a way that the message tells.
struct Breach {
  std::string words;
  std::function<void(TensorInfo&)> edit;
  std::string rule = "LayoutRule";
};
void check_breaches(const TensorInfo& base, const std::vector<Breach>& breaches,
                    const Vocabulary& vocabulary = Plugins().vocabulary()) {
  vocabulary.check(base);
  for (const Breach& breach : breaches) {
    INFO(breach.words);
    TensorInfo broken = base;
    breach.edit(broken);
    const Error error = refusal([&] { vocabulary.check(broken); });
    CHECK(error.kind() == ErrorKind::Malformed);
    CHECK(error.rule() == breach.rule);
    CHECK(error.tensor() == "t");
    CHECK(error.what() == mentions(breach.words));
  }
}

// An edit of the attributes' JSON.
std::function<void(TensorInfo&)> respell(const std::string& from, const std::string& to) {
  return [=](TensorInfo& edited) {
    std::string json = to_json(edited.attributes);
    edited.attributes = parse_json(json.replace(json.find(from), from.size(), to), {});
  };
}

constexpr std::uint64_t huge = std::uint64_t{1} << 62;

TEST_CASE("dense") {
  check_breaches(
      tensor("dense", {3}, "null", {part("data", DType::U8, 2, "f4_e2m1")}),
      {{"has 1 bytes, but must have 2", [](auto& t) { t.parts[0].length = 1; }, "DenseSize"},
       {"must have u8", [](auto& t) { t.parts[0].dtype = DType::I8; }, "Schema"},
       {"'data' is missing", [](auto& t) { t.parts[0].name = "other"; }},
       {"'more'", [](auto& t) { t.parts.push_back(part("more", DType::U8, 0)); }},
       {"64 bits", [](auto& t) { t.shape = {huge, 4}; }, "Shape"},
       {"over 2^64",
        [](auto& t) { t = tensor("dense", {huge}, "null", {part("data", DType::F32, 0)}); },
        "DenseSize"}});
}

TEST_CASE("what is unknown passes, and is not interpreted") {
  const Vocabulary vocabulary;
  for (const TensorInfo& unknown :
       {tensor("dense", {3}, "null", {part("data", DType::U8, 77, "acme.f3/1")}),
        tensor("acme.q4/1", {3}, "null", {part("codes", DType::U8, 77)}),
        tensor("bool", {3}, "null", {})}) {
    CHECK_NOTHROW(vocabulary.check(unknown));
    CHECK_FALSE(interprets(vocabulary, unknown));
  }
}

TEST_CASE("gguf blocks, which may cross rows") {
  check_breaches(tensor("gguf.q8_0/1", {4, 16}, R"({"elems_per_block":32,"block_bytes":34})",
                        {part("data", DType::U8, 68)}),
                 {{"must have 68", [](auto& t) { t.parts[0].length = 69; }},
                  {"multiple of the block's 32", [](auto& t) { t.shape = {3, 16}; }},
                  {"must have none", [](auto& t) { t.parts[0].type = "bool"; }},
                  {"'block_bytes' is 40, but must be 34", respell("34", "40")},
                  {"an unsigned integer", respell("34", "34.0")},
                  {"'elems_per_block' is missing", [](auto& t) { t.attributes = {}; }}});
}

TEST_CASE("zt.mx/1") {
  check_breaches(
      tensor("zt.mx/1", {2, 64}, R"({"block_size":32,"axis":1,"scale_form":"e8m0_exponent"})",
             {part("data", DType::U8, 64, "f4_e2m1"), part("scales", DType::U8, 4, "f8_e8m0")}),
      {{"'scales' has 3 bytes, but must have 4", [](auto& t) { t.parts[1].length = 3; }},
       {"'data' has 64 bytes", [](auto& t) { t.parts[0].type = "f8_e5m2"; }},
       {"must have f8_e8m0", [](auto& t) { t.parts[1].type = ""; }},
       {"'data' is u8", [](auto& t) { t.parts[0] = part("data", DType::U8, 128); }},
       {"'data' is bool", [](auto& t) { t.parts[0] = part("data", DType::U8, 128, "bool"); }},
       {"at least 1", [](auto& t) { t.shape = {}; }},
       {"at least 2", respell("32", "1")},
       {"must divide dimension 0", respell(":1,", ":0,")},
       {"below the rank", respell(":1,", ":2,")},
       {"must be \"e8m0_exponent\"", respell("e8m0_exponent", "f32_factors")}});
}

TEST_CASE("zt.quant_group/1, from its worked AWQ point") {
  check_breaches(
      tensor("zt.quant_group/1", {256, 8},
             R"({"bits":4,"group_size":128,"axis":0,"scale_form":"f16_factors",
                 "packing":{"word":"u32","order":"lsb_first","per_word":8},
                 "zero_point":{"form":"tensor","packing":"same_as_data"}})",
             {part("data", DType::I32, 1024), part("scales", DType::F16, 32),
              part("zeros", DType::I32, 8)}),
      {{"must have 1024", [](auto& t) { t.parts[0].length = 512; }},
       {"must have 32", [](auto& t) { t.parts[1].length = 16; }},
       {"must have 8", [](auto& t) { t.parts[2].length = 16; }},
       {"as wide as 'packing.word'", [](auto& t) { t.parts[0].dtype = DType::U8; }},
       {"'zeros' must have plain integers", [](auto& t) { t.parts[2].dtype = DType::F32; }},
       {"a float dtype", [](auto& t) { t.parts[1].dtype = DType::U16; }},
       {"needs the part 'zeros'", [](auto& t) { t.parts.pop_back(); }},
       {"must fill whole words",
        [](auto& t) { t.shape = {128, 1}, t.parts[0].length = 64, t.parts[1].length = 2; }},
       {"one of 2, 3, 4, 5, 6, 8", respell("\"bits\":4", "\"bits\":7")},
       {"must divide the word's 32",
        [](auto& t) { respell("\"bits\":4", "\"bits\":3")(t), t.parts[0].length = 768; }},
       {"must divide the 4 elements", [](auto& t) { t.shape = {4, 1}; }},
       {"'packing.per_word' is 4", respell(":8}", ":4}")},
       {"'packing.order' is missing", respell("order", "other")},
       {"must divide dimension 0", respell("128", "96")},
       {"'scales' has 32 bytes, but must have 4096", respell("128", "0")},
       {"the type f8_e8m0", respell("f16_factors", "e8m0_exponent")},
       {"must have 64", respell("same_as_data", "plain")},
       {"needs the attribute 'zero_point.value'", respell("\"tensor\"", "\"implied\"")},
       {"must not have the part", respell(R"("tensor","packing":"same_as_data")", "\"none\"")}});
}

TEST_CASE("the sparse layouts count their values by their indices") {
  const PartInfo values = part("values", DType::U8, 2, "f4_e2m1");
  check_breaches(tensor("zt.sparse_csr/1", {2, 9}, "null",
                        {values, part("indices", DType::U32, 12), part("indptr", DType::U32, 12)}),
                 {{"'values' has 3 bytes", [](auto& t) { t.parts[0].length = 3; }},
                  {"no whole number of indices", [](auto& t) { t.parts[1].length = 13; }},
                  {"one of u32, u64", [](auto& t) { t.parts[1].dtype = DType::I32; }},
                  {"the same dtype", [](auto& t) { t.parts[2].dtype = DType::U64; }},
                  {"at most 2", [](auto& t) { t.shape.push_back(1); }},
                  {"'indptr' has 12", [](auto& t) { t.shape = {huge + 2, 1}; }}});
  check_breaches(
      tensor("zt.sparse_coo/1", {2, 9}, "null", {values, part("coords", DType::U64, 48)}),
      {{"no whole number of coordinates", [](auto& t) { t.parts[1].length = 56; }},
       {"'values' has 2 bytes", [](auto& t) { t.parts[1].length = 32; }}});
}

TEST_CASE("a vendor's descriptor and callback are refused in the form of ours") {
  Vocabulary vocabulary;
  zt_layout code{};
  code.size = sizeof(code);
  code.descriptor = R"(id: "acme.tile/1" layout { block_elements: 4
      parts { name: "codes" dtype: "u8" block_bytes: 2 } parts { name: "scale" tensor_bytes: 4 } })";
  code.check = [](void*, const zt_tensor* checked) {
    const Error error(ErrorKind::InvalidInput, "its rows must be even", "Mine");
    return checked->shape[0] % 2 == 0 ? nullptr : bridge::guard([&] { throw Error(error); });
  };
  const Value traits = Value::map({{"metadata_rules", Value::boolean(true)}});
  const Entry entry{.file = "acme.so",
                    .kind = PluginKind::Layout,
                    .summary = Value::map({{"descriptor", code.descriptor}, {"traits", traits}}),
                    .slots = [&] { return &code; }};
  add_profiles(vocabulary, {&entry, 1});
  check_breaches(tensor("acme.tile/1", {2, 4}, "null",
                        {part("codes", DType::U8, 4), part("scale", DType::F32, 4)}),
                 {{"tensor 't': it breaks a rule of acme.tile/1: the part 'scale' has 8 bytes, but "
                   "must have 4",
                   [](auto& t) { t.parts[1].length = 8; }},
                  {"its last dimension is 2", [](auto& t) { t.shape = {4, 2}; }},
                  {"tensor 't': it breaks a rule of acme.tile/1: its rows must be even",
                   [](auto& t) { t.shape = {1, 8}; }}},
                 vocabulary);
}

PartInfo indices(std::string name, const std::vector<std::uint32_t>& numbers) {
  return make_part(std::move(name), DType::U32, testing::bytes_of(numbers));
}

std::string data_fault(const TensorInfo& checked) {
  try {
    apply_all_rules(Plugins().vocabulary(), checked);
  } catch (const Error& error) {
    CHECK(error.rule() == "LayoutData");
    return error.what();
  }
  return "none";
}

TEST_CASE("CSR's data rules") {
  const auto csr = [](const std::vector<std::uint32_t>& columns,
                      const std::vector<std::uint32_t>& pointers) {
    return data_fault(tensor("zt.sparse_csr/1", {3, 4}, "null",
                             {make_part("values", DType::U8, std::string(columns.size(), 1)),
                              indices("indices", columns), indices("indptr", pointers)}));
  };
  CHECK(csr({1, 3, 0}, {0, 2, 2, 3}) == "none");
  CHECK(csr({}, {0, 0, 0, 0}) == "none");
  CHECK(csr({1, 3, 0}, {1, 2, 2, 3}) == mentions("must start at 0"));
  CHECK(csr({1, 3, 0}, {0, 2, 1, 3}) == mentions("ends row 1 at 1"));
  CHECK(csr({1, 3, 0}, {0, 9, 9, 9}) == mentions("ends row 0 at 9"));
  CHECK(csr({1, 3, 0}, {0, 2, 2, 2}) == mentions("the 3 values"));
  CHECK(csr({1, 1, 0}, {0, 2, 2, 3}) == mentions("must increase"));
  CHECK(csr({1, 4, 0}, {0, 2, 2, 3}) == mentions("only 4 columns"));
}

TEST_CASE("COO finds a repeated cell among more than it holds at once") {
  std::vector<std::uint32_t> cells(2'100'000);
  std::iota(cells.begin(), cells.end(), 0);
  std::reverse(cells.begin(), cells.end());
  const PartInfo values = make_part("values", DType::U8, std::string(cells.size(), 1));
  const auto coo = [&] {
    return data_fault(
        tensor("zt.sparse_coo/1", {cells.size()}, "null", {values, indices("coords", cells)}));
  };
  CHECK(coo() == "none");
  cells.back() = cells.front();
  CHECK(coo() == mentions("element 2099999"));
}

TEST_CASE("value rules see any piece, and padding only in the last") {
  const Vocabulary vocabulary;
  const TensorInfo flags = testing::dense("t", {21}, DType::U8, std::string(21, 1), "bool");
  const ValueRule bools = value_rule(vocabulary, flags, flags.parts[0]);
  for (std::size_t at = 0; at < 11; ++at) {
    std::vector<std::byte> piece(11, std::byte{1});
    bools.check(10, piece);
    piece[at] = std::byte{0x80};
    CHECK(refusal([&] { bools.check(10, piece); }).what() == mentions("is 128"));
  }
  const TensorInfo six = testing::dense("t", {5}, DType::U8, "????", "ztconvert.f6_e3m2/1");
  const ValueRule padding = value_rule(vocabulary, six, six.parts[0]);
  CHECK(padding.unit == 3);
  padding.check(0, std::vector(3, std::byte{0xff}));
  padding.check(3, std::vector{std::byte{0x3f}});
  CHECK(refusal([&] { padding.check(3, std::vector{std::byte{0x40}}); }).rule() == "LayoutData");
  const TensorInfo even = testing::dense("t", {2}, DType::U8, "\xff", "f4_e2m1");
  CHECK_FALSE(value_rule(vocabulary, even, even.parts[0]).check);
}

}  // namespace
}  // namespace zt
