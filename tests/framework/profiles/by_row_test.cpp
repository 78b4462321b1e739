// Parts that a descriptor sizes by row: their lengths, and views of them.
#include "base/part.hpp"
#include "base/value.hpp"
#include "compute/computation.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "profiles/profile.hpp"
#include "profiles/rules.hpp"
#include "support/testing.hpp"

namespace zt {
namespace {

using testing::mentions;
using testing::refusal;
using Shape = std::vector<std::uint64_t>;

// The layout "t.t/1", of one part.
Vocabulary with_part(const std::string& fields) {
  Vocabulary vocabulary;
  const std::string text = R"(id: "t.t/1" required_features: "by_row" layout {
      attributes { name: "g" kind: UNSIGNED may_be_absent: true } parts { name: "p" )" +
                           fields + "} }";
  const Entry entry{.file = "t.textproto", .summary = Value::map({{"descriptor", text}})};
  add_profiles(vocabulary, {&entry, 1});
  return vocabulary;
}

TEST_CASE("a part is as long as its bands") {
  struct Case {
    std::string fields;
    Shape shape;
    std::uint64_t length;
    std::string attributes = "{}";
  };
  for (const Case& known : std::vector<Case>{
           {R"(dtype: "u8" by_row { element_bits: "4" })", {3, 5}, 9},
           {R"(dtype: "u32" by_row { element_bits: "g" })", {2, 11}, 16, R"({"g": 3})"},
           {R"(dtype: "f16" by_row {})", {2, 3, 5}, 12},
           {R"(dtype: "f16" by_row {})", {}, 2},
           {R"(dtype: "f16" by_row {})", {4, 0}, 0},
           {R"(dtype: "f16" by_row { columns: "g" })", {3, 10}, 18, R"({"g": 4})"},
           {R"(dtype: "f16" by_row { columns: "g" })", {3, 10}, 6},
           {R"(dtype: "f32" by_row { rows: "128" columns: "64" })", {2, 130, 65}, 32},
           {R"(dtype: "f32" by_row { rows: "all" })", {3, 7, 5}, 12},
           {R"(dtype: "f32" by_row { cross_rows: true })", {3, 7, 5}, 4},
           {R"(dtype: "f32" by_row { cross_rows: true columns: "64" })", {3, 7, 5}, 8},
           {R"(dtype: "u8" by_row { cross_rows: true element_bits: "4" })", {3, 7, 5}, 53},
           {R"(dtype: "u8" by_row { columns: "4" bits: "3" })", {2, 12}, 4},
           {R"(dtype: "u8" type: "f4_e2m1" by_row { columns: "4" })", {2, 12}, 4},
           {R"(dtype: "i32" by_row { rows: "all" columns: "1" })", {9, 5}, 20},
           {R"(dtype: "u8" by_row { bits: "16" element_bits: "4" })", {3, 6}, 15},
           {R"(dtype: "u8" by_row { rows: "32" element_bits: "4" })", {33, 3}, 50},
           {R"(dtype: "u8" by_row { rows: "16" columns: "16" bits: "1024" })", {17, 17}, 512}}) {
    INFO(known.fields);
    const Vocabulary vocabulary = with_part(known.fields);
    TensorInfo tensor{"t", known.shape, "t.t/1", parse_json(known.attributes, {})};
    tensor.parts = describe_parts(vocabulary, tensor);
    CHECK(tensor.parts.at(0).length == known.length);
    tensor.parts[0].length += width(tensor.parts[0].dtype);
    CHECK(refusal([&] { vocabulary.check(tensor); }).rule() == "LayoutRule");
  }
}

TEST_CASE("an overflow, a short group that must be exact and an undeclared attribute are refused") {
  const auto cause = [](const std::string& fields, const Shape& shape) {
    return refusal([&] { describe_parts(with_part(fields), {"t", shape, "t.t/1"}); }).cause();
  };
  CHECK(cause(R"(by_row { element_bits: "9000000000000000000" })", {9, 9}) ==
        mentions("over 2^64"));
  CHECK(cause(R"(by_row { columns: "4" exact: true })", {2, 6}) ==
        mentions("dimension 1, which is 6"));
  CHECK(cause(R"(by_row { rows: "4" exact: true })", {2, 6}) == mentions("the 2 rows"));
  CHECK(cause(R"(by_row { columns: "gruop" })", {2, 6}) == mentions("'gruop' is no number"));
  CHECK(cause(R"(by_row { rows: "2" cross_rows: true })", {2, 6}) == mentions("takes no rows"));
  CHECK(cause("", {2, 6}) == mentions("no length"));
}

// The bytes of a view of rows of two tensors, "abc…" and "ABC…"; or "refused".
struct Rows {
  bool second;
  std::uint64_t first;
  std::uint64_t count;
};
std::string viewed(const std::string& rule, const Shape& shape, const Shape& result,
                   const std::vector<Rows>& rows) {
  const Vocabulary vocabulary = with_part("dtype: 'u8' by_row { " + rule + " }");
  const auto make = [&](std::string_view letters) {
    TensorInfo tensor{std::string(letters.substr(0, 1)), shape, "t.t/1"};
    const PartInfo part = describe_parts(vocabulary, tensor).at(0);
    tensor.parts = {holding(part, std::string(letters.substr(0, part.length)))};
    return std::make_shared<const TensorInfo>(tensor);
  };
  const std::array tensors = {make("abcdefghijklmnop"), make("ABCDEFGHIJKLMNOP")};
  const auto spans = map_to_vector(rows, [&](const Rows& some) {
    return TensorInput{tensors.at(some.second ? 1 : 0), some.first * shape.back(),
                       some.count * shape.back()};
  });
  std::string bytes = "refused";
  catch_error(ErrorKind::Unsupported, [&] {
    const TensorInfo view = make_view(vocabulary, "view", result, spans);
    vocabulary.check(view);
    bytes = bytes_of(view, view.parts[0]);
  });
  return bytes;
}

TEST_CASE("rows with bytes of their own are sliced, reordered and stacked") {
  const std::string codes = "element_bits: '4'";
  CHECK(viewed(codes, {3, 3}, {2, 3}, {{false, 1, 2}}) == "cdef");
  CHECK(viewed(codes, {3, 3}, {3, 3}, {{false, 2, 1}, {true, 0, 1}, {false, 0, 1}}) == "efABab");
  CHECK(viewed(codes, {2, 3}, {2, 2, 3}, {{false, 0, 2}, {true, 0, 2}}) == "abcdABCD");
  CHECK(viewed(codes, {2, 2, 3}, {4, 3}, {{false, 0, 4}}) == "abcdefgh");
  CHECK(viewed(codes, {2, 4}, {4, 2}, {{false, 0, 2}}) == "refused");
  CHECK(viewed("", {2, 2, 3}, {3}, {{false, 3, 1}}) == "d");
}

TEST_CASE("rows that share a value stay with it") {
  const std::string blocks = "rows: '2' columns: '2'";
  CHECK(viewed(blocks, {5, 3}, {3, 3}, {{false, 2, 3}}) == "cdef");
  CHECK(viewed(blocks, {5, 3}, {3, 3}, {{false, 3, 1}, {false, 2, 1}, {false, 1, 1}}) == "cdab");
  CHECK(viewed(blocks, {5, 3}, {2, 3}, {{false, 1, 2}}) == "refused");
  CHECK(viewed(blocks, {3, 3}, {2, 3, 3}, {{false, 0, 3}, {true, 0, 3}}) == "abcdABCD");
  CHECK(viewed(blocks, {3, 3}, {6, 3}, {{false, 0, 3}, {true, 0, 3}}) == "refused");
  // As many bytes, but the second band would have rows of both matrices.
  CHECK(viewed("rows: '4'", {2, 3, 1}, {6, 1}, {{false, 0, 6}}) == "refused");

  const std::string columns = "rows: 'all' columns: '1'";
  CHECK(viewed(columns, {2, 4, 3}, {2, 3}, {{false, 7, 1}, {false, 5, 1}}) == "def");
  CHECK(viewed(columns, {2, 3}, {2, 2, 3}, {{true, 0, 2}, {false, 0, 2}}) == "ABCabc");
  CHECK(viewed(columns, {2, 3}, {4, 3}, {{true, 0, 2}, {false, 0, 2}}) == "refused");

  CHECK(viewed("cross_rows: true", {2, 2, 3}, {2, 3}, {{false, 2, 2}}) == "a");
  CHECK(viewed("cross_rows: true", {1, 3}, {2, 1, 3}, {{false, 0, 1}, {true, 0, 1}}) == "refused");
  CHECK(viewed("cross_rows: true columns: '4'", {6, 2}, {4, 2}, {{false, 2, 4}}) == "bc");
  CHECK(viewed("cross_rows: true columns: '4'", {6, 2}, {4, 2}, {{false, 1, 4}}) == "refused");
}

TEST_CASE("a tile moves only whole") {
  const std::string tiles = "rows: '2' element_bits: '8'";
  CHECK(viewed(tiles, {2, 3, 2}, {3, 2}, {{false, 3, 3}}) == "ghijkl");
  CHECK(viewed(tiles, {5, 2}, {3, 2}, {{false, 0, 2}, {true, 4, 1}}) == "abcdIJ");
  CHECK(viewed(tiles, {5, 2}, {3, 2}, {{true, 4, 1}, {false, 0, 2}}) == "refused");
  CHECK(viewed(tiles, {5, 2}, {1, 2}, {{false, 0, 1}}) == "refused");
}

}  // namespace
}  // namespace zt
