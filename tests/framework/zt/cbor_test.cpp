#include <cmath>

#include "base/value.hpp"
#include "framework/zt/image.hpp"

namespace zt::testing {
namespace {

Value decode(const std::string& bytes, const Limits& limits = {}) {
  return CborReader(bytes).value(limits);
}

std::string nested(unsigned levels) { return std::string(levels, '\x81') + '\0'; }

TEST_CASE("the examples of RFC 8949 are written and read") {
  const std::vector<std::pair<std::string, Value>> examples = {
      {"00", Value::integer(0)},
      {"17", Value::integer(23)},
      {"1818", Value::integer(24)},
      {"1903e8", Value::integer(1000)},
      {"1a000f4240", Value::integer(1000000)},
      {"1b000000e8d4a51000", Value::integer(1000000000000)},
      {"1bffffffffffffffff", Value::integer(UINT64_MAX)},
      {"3bffffffffffffffff", Value::from_bits(Value::Kind::Integer, 0, true)},
      {"20", Value::integer(-1)},
      {"3903e7", Value::integer(-1000)},
      {"f90000", Value::real(0.0)},
      {"f98000", Value::real(-0.0)},
      {"f93c00", Value::real(1.0)},
      {"fb3ff199999999999a", Value::real(1.1)},
      {"f97bff", Value::real(65504.0)},
      {"fa47c35000", Value::real(100000.0)},
      {"fa7f7fffff", Value::real(3.4028234663852886e+38)},
      {"fb7e37e43c8800759c", Value::real(1.0e+300)},
      {"f90001", Value::real(5.960464477539063e-8)},
      {"f90400", Value::real(0.00006103515625)},
      {"f9c400", Value::real(-4.0)},
      {"f97c00", Value::real(INFINITY)},
      {"f9fc00", Value::real(-HUGE_VAL)},
      {"f97e00", Value::real(std::nan(""))},
      {"f4", Value::boolean(false)},
      {"f5", Value::boolean(true)},
      {"f6", Value()},
      {"4401020304", Value::bytes(as_bytes("\1\2\3\4"))},
      {"62c3bc", "\u00fc"},
      {"8301820203820405", quoted("[1, [2, 3], [4, 5]]")},
      {"a201020304", quoted("{'$map': [[1, 2], [3, 4]]}")},
      {"a26161016162820203", quoted("{'a': 1, 'b': [2, 3]}")},
  };
  for (const auto& example : examples) {
    CAPTURE(example.first);
    CHECK(cbor_of(example.second) == unhex(example.first));
    CHECK(decode(unhex(example.first)).equivalent(example.second));
  }
}

TEST_CASE("widths, key order and NaN payloads do not reach the bytes") {
  CHECK(cbor_of(Value::integer(-2, Value::Kind::I8)) == unhex("21"));
  CHECK(cbor_of(Value::real(0.1, Value::Kind::F32)) == unhex("fa3dcccccd"));
  CHECK(cbor_of(Value::from_bits(Value::Kind::F32, 0xffc00123)) == unhex("f97e00"));
  CHECK(cbor_of(quoted("{'aa': 1, 'b': 2}")) == unhex("a261620262616101"));
}

TEST_CASE("every half is written back as it was read") {
  std::size_t wrong = 0;
  for (std::uint64_t bits = 0; bits <= 0xffff; ++bits) {
    const CborHead half{CborMajor::Simple, 2, bits};
    const bool is_nan = (bits & 0x7fff) > 0x7c00;
    const CborHead expected{CborMajor::Simple, 2, is_nan ? 0x7e00 : bits};
    wrong += float_head(float_of(half)) != expected ? 1 : 0;
  }
  CHECK(wrong == 0);
  CHECK(float_head(std::ldexp(1.0, -25)).width == 4);
  CHECK(float_head(65520.0).width == 4);
  CHECK(float_head(2049.0).width == 4);
}

TEST_CASE("text that is not UTF-8 is stored as bytes") {
  CHECK(cbor_of(Value::array({"a", "\xff"})) == unhex("82616141ff"));
  const Value clash = Value::map({{"\xff", {}}, {Value::bytes(as_bytes("\xff")), {}}});
  CHECK(refusal([&] { cbor_of(clash); }).rule() == "CborDuplicateKey");
}

TEST_CASE("an array of text is read packed") {
  CHECK(ValueStorage::packed(decode(unhex("8261616162"))) != nullptr);
}

TEST_CASE("bad CBOR is refused under its rule") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "CborSyntax"},
      {"0000", "CborSyntax"},
      {"1903", "CborSyntax"},
      {"6261", "CborSyntax"},
      {"61ff", "CborSyntax"},
      {"63eda080", "CborSyntax"},
      {"8261c361bc", "CborSyntax"},  // one character, cut into two strings
      {"83616161c301", "CborSyntax"},
      {"8261616261", "CborSyntax"},
      {"8361611800", "CborDeterminism"},
      {"c000", "CborSyntax"},
      {"9f00ff", "CborSyntax"},
      {"1c", "CborSyntax"},
      {"f7", "CborSyntax"},
      {"f814", "CborSyntax"},
      {"9bffffffffffffffff00", "CborSyntax"},
      {"bb800000000000000000", "CborSyntax"},
      {"5bffffffffffffffff", "CborSyntax"},
      {"1817", "CborDeterminism"},
      {"1900ff", "CborDeterminism"},
      {"1a0000ffff", "CborDeterminism"},
      {"1b00000000ffffffff", "CborDeterminism"},
      {"780161", "CborDeterminism"},
      {"f97e01", "CborDeterminism"},
      {"fa7fc00000", "CborDeterminism"},
      {"fa3f800000", "CborDeterminism"},
      {"fb3fb99999a0000000", "CborDeterminism"},
      {"a2616200616100", "CborDeterminism"},
      {"a262616100616200", "CborDeterminism"},
      {"a2616100616101", "CborDuplicateKey"},
  };
  for (const auto& bad : cases) {
    CAPTURE(bad.first);
    CHECK(refusal([&] { decode(unhex(bad.first)); }).rule() == bad.second);
  }
}

TEST_CASE("depth 32 is legal and 33 is not, both ways") {
  const Value deepest = decode(nested(32));
  CHECK(cbor_of(deepest) == nested(32));
  CHECK(refusal([] { decode(nested(33), Limits::trusted()); }).rule() == "CborDepth");
  CHECK(refusal([] { decode(nested(1000000)); }).rule() == "CborDepth");
  CHECK(refusal([&] { cbor_of(Value::array({deepest})); }).rule() == "CborDepth");
}

TEST_CASE("a value may reach each limit, and not pass it") {
  const std::vector<std::pair<std::string, std::string>> cases = {{"string_bytes", "8163616263"},
                                                                  {"array_items", "83010203"},
                                                                  {"keys", "a3010002000300"},
                                                                  {"depth", "81818100"}};
  for (const auto& three : cases) {
    Limits limits;
    limits.set(three.first, 3);
    CHECK(cbor_of(decode(unhex(three.second), limits)) == unhex(three.second));
    limits.set(three.first, 2);
    CHECK(refusal([&] { decode(unhex(three.second), limits); }).what() == mentions(three.first));
  }
}

}  // namespace
}  // namespace zt::testing
