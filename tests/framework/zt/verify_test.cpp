#include "zt/verify.hpp"

#include "framework/zt/memory_sink.hpp"

namespace zt::testing {
namespace {

// A file with one tensor of four bytes.
Source file_with(const std::string& part, const std::string& layout = "dense",
                 const std::string& bytes = "data") {
  const Value manifest =
      quoted("{'objects': {'t': {'shape': [4], 'layout': '" + layout +
             "', 'parts': {'data': {'dtype': 'u8', 'blob': [4096, 4], " + part + "}}}}}");
  return Source::open(in_memory(Image{cbor_of(manifest), 8192, {{4096, bytes}}}.bytes()));
}

const std::string right_xxh3 = "'digest': '" + xxh3_of("data") + "'";
const std::string right_sha256 =
    "'digest': 'sha256:3a6eb0790f39ac87c94f3856b2dd2c5d110e6811602261a9a923d3bb23adc8b7'";

TEST_CASE("verify counts each part once, and says why it could not check one") {
  CHECK(verify(file_with(right_xxh3)).checked == 1);
  CHECK(verify(file_with(right_sha256)).checked == 1);
  CHECK(verify(file_with("'x': 0")).without_digest == 1);
  for (const Source& source :
       {file_with(right_xxh3, "acme.new/1"), file_with("'type': 'acme.new/1'"),
        file_with("'encoding': 'acme.new/1', 'decoded_length': 4"),
        file_with("'digest': 'acme:00'")}) {
    const VerifyReport report = verify(source);
    CHECK(report.unchecked == 1);
    CHECK(report.checked + report.without_digest == 0);
    CHECK(report.notes.at(0).c_str() == mentions("acme"));
  }
}

TEST_CASE("verify fails on a wrong digest, whatever the layout, and on a broken data rule") {
  for (const char* layout : {"dense", "acme.new/1"}) {
    CHECK(refusal([&] { verify(file_with(right_xxh3, layout, "date")); }).rule() == "Digest");
  }
  const Error error = refusal([] { verify(file_with("'type': 'bool'")); });
  CHECK(error.rule() == "LayoutData");
  CHECK(error.tensor() == "t");
}

TEST_CASE("canonical form is required only on request") {
  CHECK(refusal([] { verify(file_with(right_xxh3), {.canonical = true}); }).rule() ==
        "CanonicalForm");
  MemorySink sink;
  sink.run({.tensors = {bytes_tensor("t", "data")}});
  CHECK(verify(sink.reopen(), {.canonical = true}).checked == 1);
  CHECK(refusal([] { verify(Source(Catalog()), {.canonical = true}); }).kind() ==
        ErrorKind::InvalidInput);
}

TEST_CASE("the content digest does not depend on which digests a source has") {
  const std::string expected = content_digest(*file_with(right_xxh3).manifest());
  CHECK(content_digest(file_with(right_xxh3)) == expected);
  CHECK(content_digest(file_with(right_sha256)) == expected);
  CHECK(content_digest(file_with("'x': 0")) == expected);
  CHECK(content_digest(Source(Catalog{.tensors = {bytes_tensor("t", "data")}})) == expected);
  CHECK(content_digest(file_with("'x': 0", "dense", "date")) != expected);
  CHECK(refusal([] { content_digest(Source::open(in_memory(Image().bytes()))); }).what() ==
        mentions("data shard"));
}

}  // namespace
}  // namespace zt::testing
