#include "icechunk/format/flexbuffer.hpp"

#include <flatbuffers/flexbuffers.h>

#include "fixture.hpp"

namespace zt::icechunk::test {
namespace {

// As the library writes it, with every kind of value in several widths.
Payload sample() {
  flexbuffers::Builder builder;
  builder.Map([&] {
    builder.Vector("a", [&] {
      builder.Null();
      builder.Bool(true);
      builder.Int(-300);
      builder.String("text");
      builder.IndirectInt(-2);
      builder.IndirectUInt(UINT64_MAX);
      builder.IndirectFloat(0.5F);
    });
    builder.Map("b", [&] { builder.Double("x", 0.1); });
    builder.TypedVector("c", [&] { builder.Bool(false); });
    builder.Vector("d", std::array<std::int32_t, 2>{-1, 70'000}.data(), 2);
    builder.FixedTypedVector("e", std::array{1.5F, 2.5F, -3.5F}.data(), 3);
    builder.FixedTypedVector("f", std::array<std::uint8_t, 2>{200, 1}.data(), 2);
    builder.Map("g", [] {});
  });
  builder.Finish();
  return builder.GetBuffer();
}

TEST_CASE("a FlexBuffer is read as the library wrote it") {
  const Host host;
  const sdk::Value value = decode_flexbuffer(host.job(), sample());
  CHECK(value.to_json() ==
        R"({"a":[null,true,-300,"text",-2,18446744073709551615,0.5],"b":{"x":0.1},"c":[false],)"
        R"("d":[-1,70000],"e":[1.5,2.5,-3.5],"f":[200,1],"g":{}})");
  CHECK(decode_flexbuffer(host.job(), encode_flexbuffer(value)).to_json() == value.to_json());
}

TEST_CASE("a FlexBuffer that leaves its bounds is refused") {
  const Host host;
  CHECK(decode_flexbuffer(host.job(), {'k', 0, 1, 3, 1, 1, 1, 7, 0x04, 2, 0x24, 1}).to_json() ==
        R"({"k":7})");
  for (const Payload& stored :
       {Payload{'k', 1, 2, 1, 1, 1, 7, 0x04, 2, 0x24, 1},     // a key with no end
        Payload{'k', 0, 1, 4, 1, 1, 1, 7, 0x04, 2, 0x24, 1},  // one before the start
        Payload{'k', 0, 1, 3, 1, 0, 1, 7, 0x04, 2, 0x24, 1},  // keys of no width
        Payload{'k', 0, 0, 3, 1, 1, 1, 7, 0x04, 2, 0x24, 1},  // fewer keys than values
        Payload{7, 'a', 0, 2, 0x14, 1}, Payload{0, 0x24, 1}, Payload{0x04, 1}, Payload{1}}) {
    CHECK(refusal([&] { decode_flexbuffer(host.job(), stored); }).kind == ZT_ERROR_MALFORMED);
  }
  const Payload holds_itself = {1, 0, 0x28, 2, 0x28, 1};
  CHECK(refusal([&] { decode_flexbuffer(host.job(), holds_itself); }).kind ==
        ZT_ERROR_LIMIT_EXCEEDED);
}

}  // namespace
}  // namespace zt::icechunk::test
