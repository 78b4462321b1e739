// What a server on loopback cannot show: AWS's own example, and files too large to upload.
#include <doctest/doctest.h>

#include "common/web/hub.hpp"
#include "s3/document.hpp"
#include "s3/upload.hpp"

namespace zt::s3 {
namespace {

TEST_CASE("the signature is that of the GET Object example in the S3 API reference") {
  constexpr std::time_t may_24_2013 = 1'369'353'600;
  web::Headers headers = {{"host", "examplebucket.s3.amazonaws.com"}, {"range", "bytes=0-9"}};
  sign(headers, {"GET", "/test.txt", "", sha256_hex({})},
       {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", ""}, "us-east-1",
       may_24_2013);
  CHECK(headers["authorization"].ends_with(
      "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
}

TEST_CASE("a session token is sent and signed") {
  web::Headers headers = {{"host", "h"}};
  sign(headers, {"GET", "/", "", ""}, {"id", "secret", "token"}, "r", 0);
  CHECK(headers["x-amz-security-token"] == "token");
  CHECK(headers["authorization"].find(";x-amz-security-token,") != std::string::npos);
}

TEST_CASE("equal parts keep to S3's limits, and hold a file that passes its bound by a tenth") {
  constexpr std::uint64_t gib = 1U << 30;
  for (const std::uint64_t bound : {0 * gib, gib, 44 * gib, 700 * gib, 5000 * gib}) {
    const std::uint64_t length = part_length(bound);
    CHECK((length >= shortest_part && length <= longest_part));
    CHECK(length * most_parts >= (bound == 0 ? 300 * gib : bound + bound / 10));
  }
}

TEST_CASE("Content-MD5 is that of RFC 1321's example, in base64") {
  CHECK(md5_base64(sdk::as_bytes("abc")) == "kAFQmDzST7DWlj99KOF/cg==");
}

TEST_CASE("a command is split as a shell splits it") {
  using Words = std::vector<std::string>;
  CHECK(split_words(R"( a\ b 'c\ "'d "" "e\"\\\f" )") == Words{"a b", R"(c\ "d)", "", R"(e"\\f)"});
  CHECK(split_words("a 'b").empty());
}

TEST_CASE("the public Hub has two names, and only over https") {
  const auto is_hub = [](const char* url) {
    return web::is_public_hub(web::Url::parse(url).value_or(web::Url()));
  };
  CHECK((is_hub("https://hf.co/a") && is_hub("https://HuggingFace.co:443/a")));
  CHECK_FALSE((is_hub("http://hf.co/a") || is_hub("https://cdn.hf.co/a") ||
               is_hub("https://hf.co@example.invalid/")));
}

TEST_CASE("a document gives texts by path, and nothing if it is cut short") {
  const std::string xml =
      "\n<?xml version='1.0'?><A xmlns='x'><B>1&amp;2</B><C><B/></C><B>3</B></A>";
  CHECK(Document(xml).all("A/B") == std::vector<std::string>{"1&2", "3"});
  CHECK_FALSE(Document(xml.substr(0, xml.size() - 1)).has("A/B"));
}

}  // namespace
}  // namespace zt::s3
