#include "base/text.hpp"

#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "support/testing.hpp"

namespace zt::testing {
namespace {

TEST_CASE("printable text has no control character") {
  CHECK(printable("naïve ▁日本") == "naïve ▁日本");
  CHECK(printable("a\x1b[2J\n\x7f\xff") == "a\\x1b[2J\\n\\x7f\\xff");
  CHECK(printable("\xc2\x9b") == "\\u009b");
  const std::string marks = "\xd8\x9c\xe2\x80\x8e\xe2\x80\x8f\xe2\x80\xa8";
  CHECK(printable(marks) == R"(\u061c\u200e\u200f\u2028)");
  CHECK(to_json(marks) == R"("\u061c\u200e\u200f\u2028")");
}

TEST_CASE("an error says where it happened, and the innermost place wins") {
  const Error error = Error(ErrorKind::Io, "cause").in_tensor("w").in_file("a").in_file("b");
  CHECK(std::string(error.at_offset(7).what()) == "a: tensor 'w': cause (at byte 7)");
}

TEST_CASE("a glob matches a whole name and crosses dots and slashes") {
  CHECK(glob_matches("blk.*.weight", "blk.0.a/b.weight"));
  CHECK(glob_matches("w[0]", "w[0]"));
  CHECK_FALSE(glob_matches("blk", "blk.0"));
}

TEST_CASE("sizes count in thousands or in 1024s") {
  CHECK(parse_size("4096") == 4096);
  CHECK(parse_size("40M") == 40'000'000);
  CHECK(parse_size("40MiB") == 41'943'040);
  CHECK(parse_size("1.5GB") == 1'500'000'000);
  for (const char* text : {"", "M", "-1", "1.5", "1X", "1 M", "99999999999T", "1..2K"}) {
    CAPTURE(text);
    CHECK(refusal([&] { parse_size(text); }).kind() == ErrorKind::InvalidInput);
  }
}

TEST_CASE("an overflow has no value") {
  const std::vector<std::uint64_t> huge = {1ULL << 32, 1ULL << 32};
  CHECK_FALSE(element_count(huge));
  CHECK_FALSE(round_up(UINT64_MAX, 8));
  CHECK(packed_length(5, 4) == 3);
  CHECK(packed_length(UINT64_MAX, 8) == UINT64_MAX);
  CHECK_FALSE(within(1, UINT64_MAX, 8));
}

TEST_CASE("digests are the published ones") {
  CHECK(digest_of(DigestAlgorithm::Xxh3, {}) == "xxh3:2d06800538d394c2");
  CHECK(digest_of(DigestAlgorithm::Sha256, as_bytes("abc")) ==
        "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_CASE("options get their types and defaults") {
  const std::vector<OptionInfo> declared = {
      {.name = "chunk", .type = ZT_OPTION_SIZE, .default_value = "1KiB"},
      {.name = "strict", .type = ZT_OPTION_BOOL},
      {.name = "codec", .choices = {"none", "zstd"}}};
  const auto resolve = [&](const Options& given) { return resolve_options(declared, given, "it"); };
  CHECK(to_json(resolve({{"strict", "false"}})) == R"({"chunk":1024,"strict":false})");
  CHECK(refusal([&] { resolve({{"codec", "lz4"}}); }).what() == mentions("none, zstd"));
  CHECK(refusal([&] { resolve({{"chunks", "1"}}); }).what() == mentions("chunk, strict, codec"));
}

}  // namespace
}  // namespace zt::testing
