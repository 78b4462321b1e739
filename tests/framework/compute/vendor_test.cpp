// A vendor's code behind the library's calls, and what the self-test makes of faulty code.
#include "kit/tool/self_test/trial.hpp"
#include "profiles/encoding.hpp"
#include "support/testing.hpp"
#include "zt/sdk/plugin.hpp"

namespace zt {
namespace {

using testing::mentions;
using testing::refusal;

// One i8 for each element, in 64ths.
void quantize(const float* values, std::size_t blocks, void* const* parts) {
  std::transform(values, values + (blocks * 4), static_cast<std::int8_t*>(parts[0]),
                 [](float x) { return static_cast<std::int8_t>(std::clamp(x, -1.9F, 1.9F) * 64); });
}

template <int Divisor>
void dequantize(const void* const* parts, std::size_t blocks, float* values) {
  const auto* codes = static_cast<const std::int8_t*>(parts[0]);
  std::transform(codes, codes + (blocks * 4), values,
                 [](std::int8_t code) { return static_cast<float>(code) / Divisor; });
}

void refuse_minus_128(const sdk::Tensor& tensor) {
  std::string bytes(tensor.parts[0].length, '\0');
  tensor.parts[0].reader->read(0, std::as_writable_bytes(std::span(bytes)));
  if (bytes.find('\x80') != std::string::npos) {
    sdk::fail(ZT_ERROR_MALFORMED, "-128 is no code");
  }
}

#define LAYOUT(id)                                                                                 \
  "id: '" id                                                                                       \
  "' layout { block_elements: 4 parts { name: 'data' block_bytes: 4 } }"                           \
  "vectors { name: 'v' shape: 4 parts { name: 'data' hex: '40 20 00 c0' } values: [1, .5, 0, -1] " \
  "}"

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Layout{.descriptor = LAYOUT("acme.good/1"),
                         .check_data = refuse_minus_128,
                         .quantize_blocks = quantize,
                         .dequantize_blocks = dequantize<64>});
  plugin.add(sdk::Layout{.descriptor = LAYOUT("acme.wrong/1"),
                         .quantize_blocks = quantize,
                         .dequantize_blocks = dequantize<16>});
  plugin.add(sdk::Layout{.descriptor = LAYOUT("acme.bare/1")});
}

Context vendor_context() {
  const auto entry = [](const zt_host* host) { return sdk::enter<describe>(host, "acme", "1"); };
  return {.plugins = Plugins({.linked = {entry}, .search = false})};
}

TensorInfo coded(std::string layout, const std::string& bytes) {
  return {.name = "t",
          .shape = {bytes.size()},
          .layout = std::move(layout),
          .parts = {testing::make_part("data", DType::U8, bytes)}};
}

std::string failed_checks(std::string_view id) {
  std::string failed;
  for (const ProfileFinding& finding : test_profile(vendor_context(), id)) {
    failed += finding.failure.empty() ? "" : finding.check + ";";
  }
  return failed;
}

TEST_CASE("the self-test passes sound code, and names what faulty code gets wrong") {
  CHECK(test_profile(vendor_context(), "acme.good/1").size() == 6);
  CHECK(failed_checks("acme.good/1") == "");
  CHECK(failed_checks("acme.wrong/1") == "known answer 'v';round trip;");
}

TEST_CASE("values are read from within blocks, and not past the end") {
  const TensorInfo tensor =
      coded("acme.good/1", "\x01\x02\x03\x04\x05\x06\x07\x08\x10\x20\x30\x40");
  const auto values = open_values(vendor_context(), tensor);
  std::vector<float> some(7);
  values->read(3, some);
  CHECK(some == std::vector{4 / 64.F, 5 / 64.F, 6 / 64.F, 7 / 64.F, 8 / 64.F, .25F, .5F});
  CHECK(refusal([&] { values->read(6, some); }).kind() == ErrorKind::InvalidInput);
}

TEST_CASE("decoding applies data rules and value rules") {
  const Context context = vendor_context();
  for (const TensorInfo& tensor :
       {coded("acme.good/1", "abc\x80"), testing::dense("t", {2}, DType::U8, "\x01\x02", "bool"),
        testing::dense("t", {1}, DType::U8, "\x11", "f4_e2m1")}) {
    const Error error = refusal([&] { all_values(context, tensor); });
    CHECK(error.rule() == "LayoutData");
    CHECK(error.tensor() == "t");
  }
}

TEST_CASE("what cannot be decoded is Unsupported, by its id") {
  const Context context = vendor_context();
  for (const auto& [id, tensor] : std::vector<std::pair<std::string, TensorInfo>>{
           {"acme.bare/1", coded("acme.bare/1", "abcd")},
           {"nobody.q4/1", coded("nobody.q4/1", "abcd")},
           {"nobody.f8/1", testing::dense("t", {1}, DType::U8, "a", "nobody.f8/1")},
           {"complex64", testing::dense("t", {1}, DType::F32, "12345678", "complex64")}}) {
    const Error error = refusal([&, &tensor = tensor] { open_values(context, tensor); });
    CHECK(error.kind() == ErrorKind::Unsupported);
    CHECK(error.what() == mentions(id));
  }
}

TEST_CASE("an unknown encoding stops only a read") {
  const auto reader =
      open_decoder(vendor_context(), holding({.length = 4, .encoding = "nobody.lz/1"}, "ab"));
  CHECK(reader->granule() == 0);
  std::array<std::byte, 4> out{};
  const Error error = refusal([&] { reader->read(0, out); });
  CHECK(error.kind() == ErrorKind::Unsupported);
  CHECK(error.what() == mentions("nobody.lz/1"));
}

}  // namespace
}  // namespace zt
