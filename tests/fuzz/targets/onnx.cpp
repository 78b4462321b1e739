// ONNX models.
#include "fuzz/targets/harness.hpp"
#include "plugins/onnx/craft.hpp"

namespace zt::fuzz {
namespace {

using testing::field;
using testing::varint;

// A whole model; or the external file, the model's other fields, and then each initializer.
void parse_onnx(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  if (pieces.size() == 1) {
    exercise(open_bytes(input, "onnx"), input.size());
    return;
  }
  std::string graph;
  for (const std::string& initializer : std::span(pieces).subspan(2)) {
    graph += field(5, initializer);
  }
  const std::string model = pieces[1] + field(7, graph);
  // With no format named, so that the probe runs.
  exercise(
      Source::open(lay_out({{"m.onnx", model}, {"data", pieces[0]}}) + "m.onnx", {}, context()),
      input.size());
}

Seeds onnx_seeds() {
  const auto entry = [](std::uint64_t number, const char* key, const char* value) {
    return field(number, field(1, key) + field(2, value));
  };
  const auto tensor = [](std::uint64_t type, const std::string& values) {
    return field(1, varint(1) + varint(3)) + field(2, type) + field(8, "w") + values;
  };
  const std::string head = field(1, 8) + field(2, "maker") + entry(14, "key", "value");
  const std::string sparse = field(15, field(1, tensor(1, "")) + field(3, 9));
  const std::string subgraph = field(6, field(5, tensor(2, field(9, "abc"))));
  const std::string node = field(1, field(5, subgraph) + field(5, field(5, "constant")));
  const auto constant = [](const std::string& name, const std::string& value) {
    return field(1, field(2, name) + field(4, "Constant") + field(5, value));
  };
  const std::string constants =
      constant("a", field(5, tensor(10, field(9, "AaBbCc")))) + constant("b", field(7, "abcdefgh"));
  Seeds seeds = {head + field(7, constants), head + field(7, node + sparse),
                 head + field(7, node + node)};
  for (const std::string& initializer : {
           tensor(10, field(9, "AaBbCc")),
           tensor(5, field(5, varint(1) + varint(-2)) + field(12, "doc") + field(5, 300)),
           tensor(1, field(4, "abcdefgh") + varint((4 * 8) + 5) + "ijkl"),
           tensor(11, field(10, std::string(16, 'd')) + varint((10 * 8) + 1) + "12345678"),
           tensor(13, field(11, varint(1) + varint(UINT64_MAX) + varint(0))),
           tensor(22, field(5, varint(0x21) + varint(3))),
       }) {
    seeds.push_back(head + field(7, field(5, initializer)));
    seeds.push_back(joined({"", head, initializer}));
  }
  const std::string external = field(14, 1) + entry(13, "location", "./data") +
                               entry(13, "offset", "1") + entry(13, "length", "3");
  seeds.push_back(joined({"abcd", head, tensor(2, external)}));
  return seeds;
}

}  // namespace

const Target onnx_target{"onnx", "plugins/formats/onnx/", parse_onnx, onnx_seeds};

}  // namespace zt::fuzz
