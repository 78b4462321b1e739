#include "zt/stream.hpp"

#include <numeric>

#include "base/text.hpp"
#include "support/testing.hpp"

namespace zt::testing {
namespace {

TEST_CASE("a long row arrives whole and in order, unless it is corrupt") {
  std::vector<float> row(700'001);
  std::iota(row.begin(), row.end(), 0.0F);
  TensorInfo tensor = dense("t", {row.size()}, DType::F32, bytes_of(row));
  std::string bytes;
  std::string values;
  const auto take_bytes = [&](ByteSpan piece) { bytes += as_text(piece); };
  const auto take_values = [&](std::span<const float> run) { values += as_text(as_bytes(run)); };

  const Source sound({.tensors = {tensor}}, {.threads = 2});
  stream_bytes(sound, "t", "data", take_bytes);
  stream_values(sound, "t", take_values);
  CHECK((std::exchange(bytes, {}) == bytes_of(row)));
  CHECK((std::exchange(values, {}) == bytes_of(row)));

  tensor.parts[0].digest = "xxh3:0123456789abcdef";
  const Source corrupt({.tensors = {tensor}}, {.threads = 2});
  CHECK(refusal([&] { stream_bytes(corrupt, "t", "data", take_bytes); }).rule() == "Digest");
  CHECK(refusal([&] { stream_values(corrupt, "t", take_values); }).rule() == "Digest");
  CHECK(bytes.size() < tensor.parts[0].length);
  CHECK(values.empty());
}

}  // namespace
}  // namespace zt::testing
