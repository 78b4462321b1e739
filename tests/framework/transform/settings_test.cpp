#include "support/testing.hpp"
#include "zt/transform.hpp"

namespace zt::testing {
namespace {

using Kind = Value::Kind;

Value i16(int number) { return Value::integer(number, Kind::I16); }

Source model() {
  return Source(
      Catalog{.attributes = Value::map({{"count", Value::integer(8, Kind::U8)},
                                        {"eps", Value::real(1, Kind::F32)},
                                        {"name", "old"},
                                        {"flag", Value::boolean(false)},
                                        {"none", Value::array({}, Kind::F32)},
                                        {"ids", Value::array({i16(1)})},
                                        {"rows", Value::array({Value::array({i16(1)})})}})});
}

Value set(const std::string& key, const std::string& text, const std::string& type = {}) {
  return transform(model(), {.set = {{key, text, type}}}).attribute(key);
}

TEST_CASE("an untyped setting keeps the key's type") {
  CHECK(set("count", "255") == Value::integer(255, Kind::U8));
  CHECK(set("eps", "1e-5") == Value::real(1e-5F, Kind::F32));
  CHECK(set("name", "42") == Value("42"));
  CHECK(set("name", "") == Value(""));
  CHECK(set("flag", "True") == Value::boolean(true));
  CHECK(set("none", "[2]") == Value::array({Value::real(2, Kind::F32)}));
  CHECK(set("ids", "[-3, 4]") == Value::array({i16(-3), i16(4)}));
  CHECK(set("ids", "[]") == Value::array({}, Kind::I16));
  CHECK(set("rows", "[[5]]") == Value::array({Value::array({i16(5)})}));
}

TEST_CASE("a value that the key's type cannot hold is refused, and says how to change the type") {
  const Options settings = {{"count", "256"},   {"count", "-1"},   {"count", "1.5"},
                            {"count", "7 "},    {"count", ""},     {"eps", "1e39"},
                            {"eps", "1e-60"},   {"flag", "maybe"}, {"ids", "3"},
                            {"ids", "[40000]"}, {"ids", "[1,"},    {"none", "[1e39]"}};
  for (const auto& setting : settings) {
    CAPTURE(setting.second);
    const Error error = refusal([&] { set(setting.first, setting.second); });
    CHECK(testing::remedies_of(error) == "set " + setting.first + ":TYPE=VALUE");
    CHECK(error.kind() == ErrorKind::InvalidInput);
    CHECK(error.rule().empty());
  }
}

TEST_CASE("a type replaces the key's") {
  CHECK(set("count", "18446744073709551615", "u64") == Value::integer(UINT64_MAX, Kind::U64));
  CHECK(set("count", "-128", "i8") == Value::integer(-128, Kind::I8));
  CHECK(set("count", "7", "str") == Value("7"));
  CHECK(set("new", R"(["a"])", "text[]") == Value::array({"a"}));
  CHECK(set("new", R"({"a": "b"})", "json") == Value::map({{"a", "b"}}));
}

TEST_CASE("a new key goes by its text") {
  CHECK(set("new", "-7") == Value::integer(-7));
  CHECK(set("new", "0.5") == Value::real(0.5));
  CHECK(set("new", "true") == Value::boolean(true));
  CHECK(set("new", R"(["a"])") == Value::array({"a"}));
  for (const char* text : {"007", "1.2.3", "NaN", "null", "[a", "123456789012345678901234567890"}) {
    CHECK(set("new", text) == Value(text));
  }
}

TEST_CASE("what no model could take is refused without a source") {
  for (const Setting& setting : {Setting{"k", "1", "u7"}, Setting{"k", "256", "u8"},
                                 Setting{"k", "[1]", "text[]"}, Setting{"ztconvert.origin", "x"}}) {
    CHECK(refusal([&] { validate({.set = {setting}}); }).rule() == "Usage");
  }
}

TEST_CASE("keys keep their places, and a missing one cannot be unset") {
  const Source edited = transform(model(), {.set = {{"new", "x"}, {"count", "1"}},
                                            .unset = {"eps", "flag", "none", "ids", "rows"}});
  CHECK(to_json(edited.catalog().attributes) == R"({"count":1,"name":"old","new":"x"})");
  CHECK(refusal([] { transform(model(), {.unset = {"absent"}}); }).what() == mentions("absent"));
}

}  // namespace
}  // namespace zt::testing
