#include <cmath>

#include "base/text.hpp"
#include "base/value.hpp"
#include "support/testing.hpp"

namespace zt::testing {
namespace {

using Kind = Value::Kind;

TEST_CASE("an integer must fit its kind") {
  CHECK(Value::integer(-128, Kind::I8).as_signed() == -128);
  CHECK(Value::integer(UINT64_MAX, Kind::U64).as_unsigned() == UINT64_MAX);
  CHECK_FALSE(Value::integer(UINT64_MAX).as_signed());
  CHECK_FALSE(Value::integer(-1).as_unsigned());
  CHECK(refusal([] { Value::integer(-129, Kind::I8); }).cause() == "-129 does not fit the type i8");
  CHECK(refusal([] { Value::integer(128, Kind::I8); }).kind() == ErrorKind::InvalidInput);
  CHECK(refusal([] { Value::integer(-1, Kind::U64); }).kind() == ErrorKind::InvalidInput);
}

TEST_CASE("an array is packed while its items have one kind") {
  const Value shorts = Value::array({Value::integer(-2, Kind::I16), Value::integer(3, Kind::I16)});
  CHECK(ValueStorage::packed(shorts)->items == std::string("\xfe\xff\x03\x00", 4));
  CHECK(shorts.item(0) == Value::integer(-2, Kind::I16));

  const Value mixed = Value::array({"a", "b", Value::integer(1)});
  CHECK(mixed.item_kind() == Kind::Null);
  CHECK(to_json(mixed) == R"(["a","b",1])");
  CHECK(to_json(Value::array({Value::integer(1), Value::integer(UINT64_MAX)})) ==
        "[1,18446744073709551615]");
  CHECK(Value::array({}, Kind::U16).item_kind() == Kind::U16);
}

TEST_CASE("a map finds its keys and refuses a repeat, small or large") {
  for (const int count : {3, 100}) {
    std::vector<Value::Entry> entries;
    entries.reserve(count + 1);
    for (int i = 0; i < count; ++i) {
      entries.emplace_back("k" + std::to_string(i), Value::integer(i));
    }
    CHECK(Value::map(entries)["k2"] == Value::integer(2));
    CHECK(Value::map(entries).find("absent") == nullptr);
    entries.emplace_back("k1", Value());
    CHECK(refusal([&] { Value::map(entries); }).cause() == "the key \"k1\" is repeated");
  }
}

TEST_CASE("a large map finds its text keys in any order, and beside keys of other kinds") {
  for (const bool mixed : {false, true}) {
    std::vector<Value::Entry> entries;
    for (int i = 0; i < 100; ++i) {
      if (mixed) {
        entries.emplace_back(Value::integer(i), Value());
      }
      entries.emplace_back(std::to_string(i), Value::integer(i));
    }
    const Value map = Value::map(entries);
    for (const int step : {1, 99, 7, 0}) {
      for (int i = 0; i <= 100; ++i) {
        CHECK(map[std::to_string(i * step % 100)] == Value::integer(i * step % 100));
      }
      CHECK(map.find("") == nullptr);
    }
    entries.emplace_back(entries.front().first, Value());
    CHECK(refusal([&] { Value::map(entries); }).what() == testing::mentions("is repeated"));
  }
}

TEST_CASE("equivalence ignores widths and key order, and equality does not") {
  const Value a = Value::map({{"x", Value::integer(1, Kind::U8)}, {"y", Value::real(0.5)}});
  const Value b = Value::map({{"y", Value::real(0.5, Kind::F32)}, {"x", Value::integer(1)}});
  CHECK(a.equivalent(b));
  CHECK(a != b);
  CHECK_FALSE(Value::real(0.0).equivalent(Value::real(-0.0)));
  CHECK_FALSE(Value::real(1).equivalent(Value::integer(1)));
  CHECK_FALSE(Value("a").equivalent(Value::bytes(as_bytes("a"))));
  CHECK(Value("\xff").equivalent(Value::bytes(as_bytes("\xff"))));
}

TEST_CASE("JSON keeps order, 64-bit integers and whole floats") {
  const std::string text =
      R"({"z":[18446744073709551615,-9223372036854775808,-18446744073709551616],"a":1.0,"t":0.1})";
  CHECK(to_json(parse_json(text, {})) == text);
  CHECK(parse_json("\xef\xbb\xbf[\"\\ud83d\\ude00\"]\r\n", {}).item(0) == Value("😀"));
  CHECK(std::isinf(*parse_json("[-Infinity]", {}).item(0).as_double()));
  CHECK(to_json(parse_json(R"({"a":1,"a":1})", {})) == R"({"a":1})");
}

TEST_CASE("JSON never rounds an integer") {
  CHECK(parse_json("100000000000000000000", {}) == Value::real(1e20));
  CHECK(parse_json("-100000000000000000001", {}) == Value("-100000000000000000001"));
  CHECK(refusal([] { parse_json(std::string(400, '9'), {}); }).kind() == ErrorKind::Malformed);
}

TEST_CASE("bad JSON is refused") {
  for (const std::string& text : std::vector<std::string>{
           "", "{", "[1,]", "1 2", R"({"a":1,"a":2})", "\"\xff\"", "1e999", {"1\0x", 3}}) {
    CAPTURE(text);
    CHECK(refusal([&] { parse_json(text, {}); }).kind() == ErrorKind::Malformed);
  }
  CHECK(refusal([] { parse_json("[\n1,\n]", {}); }).what() == mentions("in line 3"));
  CHECK(refusal([] { parse_json(std::string(100'000, '['), {}); }).value() == "depth=N");
  CHECK(refusal([] { parse_json("[1,2,3]", {.array_items = 2}); }).value() == "array_items=N");
}

TEST_CASE("JSON is measured as it will be read") {
  const auto passes = [](std::string_view text, const Limits& limits) {
    try {
      parse_json(text, limits);
      return true;
    } catch (const Error& error) {
      CHECK(error.kind() == ErrorKind::LimitExceeded);
      return false;
    }
  };
  const std::string eleven_bytes = R"(["\u0041\u00e9\u65e5\ud83d\ude00\""])";
  CHECK(passes(eleven_bytes, {.string_bytes = 11}));
  CHECK_FALSE(passes(eleven_bytes, {.string_bytes = 10}));
  CHECK(passes(R"([",,\\",{"a":1,"b":2,"c":[3,4]}])", {.array_items = 2}));
  CHECK(passes(R"({"a":":","b":{"c":1},"__metadata__":{}})", {.tensors = 2, .keys = 2}));
  CHECK_FALSE(passes(R"({"a":1,"b":2,"c":3})", {.tensors = 2, .keys = 2}));
  CHECK_FALSE(passes(R"({"a":1,"b":2,"__c":3,"__d":4})", {.tensors = 2, .keys = 2}));
  for (const std::uint64_t keys : {1, 1000}) {  // a text that is longer than a limit, and a shorter
    CHECK(passes("[[[[[]]]]]", {.keys = keys, .depth = 1}));
    CHECK_FALSE(passes("[[[[[[]]]]]]", {.keys = keys, .depth = 1}));
  }
}

TEST_CASE("tags carry what JSON cannot hold") {
  const std::vector<std::pair<Value, std::string>> cases = {
      {Value::bytes(as_bytes("fooba")), R"({"$bytes":"Zm9vYmE="})"},
      {Value("\xff"), R"({"$text":"/w=="})"},
      {Value::real(-HUGE_VAL), R"({"$float":"-inf"})"},
      {Value::map({{Value::integer(1), "a"}}), R"({"$map":[[1,"a"]]})"},
      {Value::map({{"$bytes", "AA=="}}), R"({"$map":[["$bytes","AA=="]]})"}};
  for (const auto& [value, text] : cases) {
    CHECK(write_json(value, {}, JsonTags::Exact) == text);
    CHECK(parse_json(text, {}, JsonTags::Exact) == value);
  }
  CHECK(refusal([] { write_json("\xff", {}, JsonTags::None); }).kind() == ErrorKind::Unsupported);
}

TEST_CASE("JSON is spelled as Python's json.dumps spells it") {
  const Value value = Value::map({{"é😀\n", Value::array({Value()})}, {"e", Value::map()}});
  CHECK(to_json(value, {.indented = true, .ascii = true}) ==
        "{\n  \"\\u00e9\\ud83d\\ude00\\n\": [\n    null\n  ],\n  \"e\": {}\n}");
}

TEST_CASE("maps with integer keys are equivalent in any order and at any width") {
  const auto labels = [](Value::Kind kind, std::initializer_list<std::pair<int, const char*>> all) {
    std::vector<Value::Entry> entries;
    for (const auto& [number, label] : all) {
      entries.emplace_back(Value::from_bits(kind, number), label);
    }
    return Value::map(std::move(entries));
  };
  const Value ours = labels(Value::Kind::U8, {{0, "cat"}, {1, "dog"}});
  CHECK(ours.equivalent(labels(Value::Kind::I64, {{1, "dog"}, {0, "cat"}})));
  CHECK(!ours.equivalent(labels(Value::Kind::I64, {{1, "cat"}, {0, "dog"}})));
  CHECK(!ours.equivalent(labels(Value::Kind::I64, {{0, "cat"}, {2, "dog"}})));
}

}  // namespace
}  // namespace zt::testing
