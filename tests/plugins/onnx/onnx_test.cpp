#include "craft.hpp"

namespace zt::testing {
namespace {

constexpr std::uint64_t float_type = 1;
constexpr std::uint64_t int16_type = 5;

// With the one initializer "w".
std::string model(std::uint64_t type, std::uint64_t count, const std::string& values) {
  return field(1, 8) +
         field(7, field(5, field(1, count) + field(2, type) + field(8, "w") + values));
}

std::string external(const std::string& location, const std::string& offset) {
  return field(14, 1) + field(13, field(1, "location") + field(2, location)) +
         field(13, field(1, "offset") + field(2, offset));
}

TEST_CASE("values may be packed, one to a field, or both") {
  const Workbench bench;
  const std::string numbers = field(5, varint(1) + varint(-2)) + field(12, "doc") + field(5, 300);
  CHECK(bytes_of(bench.open_bytes("a", model(int16_type, 3, numbers)), "w") ==
        bytes_of(std::vector<std::int16_t>{1, -2, 300}));
  const std::string floats = field(4, "abcdefgh") + varint((4 * 8) + 5) + "ijkl";
  CHECK(bytes_of(bench.open_bytes("b", model(float_type, 3, floats)), "w") == "abcdefghijkl");
}

TEST_CASE("values must match the shape, and external data stays in the folder") {
  Workbench bench;
  bench.context.allowed_losses = {"graph"};
  bench.write("in/data", "abcdefgh");
  bench.write("outside", "abcdefgh");
  CHECK(bytes_of(bench.open_bytes("in/m", model(float_type, 1, external("data", "2"))), "w") ==
        "cdef");
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {model(int16_type, 2, field(5, 300)), "fewer values"},
           {model(int16_type, 1ULL << 50, field(5, 1)), "fewer values"},
           {model(int16_type, 1, field(5, 1) + field(5, 2)), "more values"},
           {model(int16_type, 2, field(9, "abc")), "need 4 bytes"},
           {model(int16_type, UINT64_MAX, ""), "negative"},
           {model(99, 1, ""), "type 99"},
           {model(float_type, 1, external("../outside", "0")), "../outside"},
           {model(float_type, 1, external("gone", "0")), "'gone', which is missing"},
           {model(float_type, 1, external("data", "-1")), "no count"},
           {model(float_type, 1, external("data", "5")), "data"}}) {
    const auto convert = [&, &file = bytes] { bench.save(bench.open_bytes("in/m", file), "m.zt"); };
    CHECK(refusal(convert).what() == mentions(cause));
  }
}

TEST_CASE("subgraphs nest no deeper than the limit") {
  std::string graph;
  for (int i = 0; i < 100; ++i) {
    graph = field(1, field(5, field(6, graph)));
  }
  const Workbench bench;
  bench.write("m.onnx", field(1, 8) + field(7, graph));
  CHECK(bench.refusal_of("m.onnx").kind() == ErrorKind::LimitExceeded);
}

TEST_CASE("a damaged model is refused or read") {
  check_damage("m.onnx", model(int16_type, 2, field(5, varint(1) + varint(-2))));
}

}  // namespace
}  // namespace zt::testing
