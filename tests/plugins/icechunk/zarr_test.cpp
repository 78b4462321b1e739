#include "common/zarr/array_reader.hpp"
#include "fixture.hpp"

namespace zt::icechunk::test {
namespace {

using testing::mentions;

// Of shape [4], in one chunk.
std::string array_text(std::string_view codecs, std::string_view type = "uint8",
                       std::string_view fill = "0", std::string_view chunk = "4") {
  return sdk::concat(R"({"zarr_format":3,"shape":[4],"data_type":")", type, R"(","fill_value":)",
                     fill, R"(,"chunk_grid":{"name":"regular","configuration":{"chunk_shape":[)",
                     chunk, R"(]}},"codecs":[)", codecs, "]}");
}

std::string shard_codec(std::string_view chunk = "2", std::string_view index = R"("bytes")") {
  return sdk::concat(R"({"name":"sharding_indexed","configuration":{"chunk_shape":[)", chunk,
                     R"(],"codecs":["bytes"],"index_codecs":[)", index, "]}}");
}

std::string read_array(const Host& host, const std::string& json, const std::string& chunk) {
  zarr::ArrayMetadata array = zarr::parse_array(host.json(json));
  std::string out(array.length, '\0');
  const zarr::ArrayReader reader(
      std::move(array), [&](const zarr::Extents&) { return zarr::Blob(chunk); },
      std::make_shared<zarr::ChunkDecoder>(host.job()));
  reader.read(0, std::as_writable_bytes(std::span(out)));
  return out;
}

std::string compressed(std::string_view codec, std::string_view bytes) {
  std::string out(zarr::encoded_bound(bytes.size()), '\0');
  out.resize(zarr::find_byte_codec(codec)->encode(
      sdk::as_bytes(bytes), std::as_writable_bytes(std::span(out)), {.level = 1}));
  return out;
}

TEST_CASE("crc32c gives the check values of RFC 3720") {
  CHECK(zarr::crc32c(sdk::as_bytes(std::string(32, '\0'))) == 0x8a9136aa);
  CHECK(zarr::crc32c(sdk::as_bytes(std::string(32, '\xff'))) == 0x62a8ab43);
  CHECK(zarr::crc32c(sdk::as_bytes("123456789")) == 0xe3069283);
}

TEST_CASE("metadata that breaks Zarr's rules is refused with its cause") {
  const Host host;
  const std::string bytes = R"("bytes")";
  const std::string turn = R"({"name":"transpose","configuration":{"order":[1]}},"bytes")";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {array_text(""), "no codec"},
      {array_text(R"("zstd","bytes")"), "'zstd' is out of place"},
      {array_text(R"("bytes","bytes")"), "'bytes' is out of place"},
      {array_text(R"("bytes","lzma")"), "'lzma' is not supported"},
      {array_text(R"({"name":"bytes","configuration":{"endian":"middle"}})"), "endian"},
      {array_text(turn), "each dimension once"},
      {array_text(shard_codec("3")), "do not divide"},
      {array_text(shard_codec("2", R"("bytes","zstd")")), "fixed size"},
      {array_text(bytes, "r16"), "'r16' is not supported"},
      {array_text(bytes, "uint8", "256"), "256 is no uint8"},
      {array_text(bytes, "uint8", "-1"), "-1 is no uint8"},
      {array_text(bytes, "int8", "128"), "128 is no int8"},
      {array_text(bytes, "int8", "0.5"), "0.5 is no int8"},
      {array_text(bytes, "bool", "2"), "2 is no bool"},
      {array_text(bytes, "float32", R"("0x7fc0")"), "is no float32"},
      {array_text(bytes, "complex64", "0"), "is no complex64"},
      {array_text(bytes, "uint8", "0", "0"), "dimension of 0"},
      {array_text(bytes, "uint8", "0", "2,2"), "rank"},
      {array_text(bytes, "uint64", "0", "9223372036854775807"), "too large"},
  };
  for (const auto& [json, cause] : cases) {
    CHECK(refusal([&, &text = json] { zarr::parse_array(host.json(text)); }).what() ==
          mentions(cause));
  }
}

TEST_CASE("a chunk of the wrong length, or a damaged one, is refused") {
  const Host host;
  for (const char* codec : {"zstd", "gzip", "blosc"}) {
    CAPTURE(codec);
    const std::string json = array_text(sdk::concat(R"("bytes",")", codec, "\""));
    const std::string good = compressed(codec, "abcd");
    CHECK(read_array(host, json, good) == "abcd");
    for (const std::string& bad : {compressed(codec, "abc"), good.substr(0, good.size() - 1),
                                   compressed(codec, std::string(1U << 20, 'x')), std::string()}) {
      CHECK(refusal([&] { read_array(host, json, bad); }).what() == mentions("chunk [0]"));
    }
  }
  CHECK(refusal([&] { read_array(host, array_text(R"("bytes")"), "abcde"); }).what() ==
        mentions("5 bytes"));
  CHECK(refusal([&] { read_array(host, array_text(R"("bytes","crc32c")"), "abcdefgh"); }).what() ==
        mentions("checksum"));
}

TEST_CASE("the codec bytes is also read under its first name") {
  const Host host;
  CHECK(read_array(host, array_text(R"("endian")"), "abcd") == "abcd");
}

TEST_CASE("a chunk that is too large to decode is refused before it is allocated") {
  const Host host;
  const std::string json = array_text(R"("bytes","zstd")", "uint8", "0", "1000000000000");
  CHECK(refusal([&] { read_array(host, json, compressed("zstd", "abcd")); }).kind ==
        ZT_ERROR_LIMIT_EXCEEDED);
}

TEST_CASE("a shard's index marks absent chunks, and may not point outside") {
  const Host host;
  const std::string json = array_text(shard_codec(), "uint8", "46");
  const auto shard = [](const std::vector<std::uint64_t>& index) {
    return "abcd" + testing::bytes_of(index);
  };
  CHECK(read_array(host, json, shard({2, 2, 0, 2})) == "cdab");
  CHECK(read_array(host, json, shard({~0ULL, ~0ULL, 1, 2})) == "..bc");
  for (const std::string& bad : {shard({35, 2, 0, 2}), shard({~0ULL, 2, 0, 2}), shard({0, 2})}) {
    CHECK(refusal([&] { read_array(host, json, bad); }).kind == ZT_ERROR_MALFORMED);
  }
}

TEST_CASE("a remote raw chunk is asked for whole, and a local one in any pieces") {
  const Host host;
  const auto array = zarr::parse_array(host.json(array_text(R"("bytes")", "uint16", "0", "2")));
  CHECK(zarr::ArrayReader(array, {}, nullptr, true).granule() == 4);
  CHECK(zarr::ArrayReader(array, {}, nullptr, false).granule() == 0);
}

}  // namespace
}  // namespace zt::icechunk::test
