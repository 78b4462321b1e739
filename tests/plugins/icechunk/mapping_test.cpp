#include <random>

#include "icechunk/mapping/chunking.hpp"
#include "icechunk/mapping/names.hpp"
#include "support/testing.hpp"
#include "zt/convert.hpp"

namespace zt {
namespace {

using testing::bytes_of;
using testing::dense;
using testing::noise;

std::string commit(const testing::Scratch& scratch, const Source& source, Options options = {}) {
  convert(source, scratch.path("repo"),
          {.format = "icechunk", .options = std::move(options), .sync = false});
  return scratch.path("repo");
}

TEST_CASE("names are stored as the manual says") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"blk.0.w", "/blk.0.w"},
      {"g/é", "/g/é"},
      {"taken/w", "/taken%2Fw"},
      {"/w", "/%2Fw"},
      {"g/", "/g%2F"},
      {"../w", "/%2E./w"},
      {"5%\\\n", "/5%25%5C%0A"},
      {"zarr.json", "/%7Aarr.json"},
      {"__w", "/%5F_w"},
      {"\xff", "/%FF"},
      {"", "/%"},
      {"%", "/%25"},
  };
  for (const auto& [name, path] : cases) {
    CHECK(icechunk::path_of(name, {"taken"}).text() == path);
    CHECK(icechunk::unescape(path.substr(1)) == name);
  }
}

TEST_CASE("a name makes at most 64 levels") {
  std::string name = "w";
  for (int level = 1; level < 64; ++level) {
    name += "/w";
  }
  CHECK(icechunk::path_of(name, {}).text() == "/" + name);
  CHECK(icechunk::path_of(name + "/w", {}).parent().is_root());
}

TEST_CASE("an attribute as deep as the limit allows comes back") {
  Value plain = Value::integer(1);
  Value tagged = plain;
  for (int depth = 1; depth < 32; ++depth) {
    plain = Value::array({plain});
    tagged = Value::map({{Value::integer(depth), tagged}});
  }
  const Value attributes = Value::map({{"plain", plain}, {"ztconvert", tagged}});
  const testing::Scratch scratch;
  const Source stored = Source::open(commit(scratch, Source(Catalog{.attributes = attributes})));
  CHECK(stored.catalog().attributes == attributes);
}

TEST_CASE("chunks divide an array where they can, and must for virtual references") {
  using common::Extents;
  const auto cut = [](const Extents& shape, bool allows_padding) {
    return icechunk::Chunking(shape, 2, 1000, allows_padding).chunk_shape();
  };
  CHECK(cut({96, 100}, true) == Extents{4, 100});
  CHECK(cut({4, 96, 100}, true) == Extents{1, 4, 100});
  CHECK(cut({4, 5, 10}, true) == Extents{4, 5, 10});
  CHECK(cut({2, 1009}, true) == Extents{1, 337});
  CHECK(cut({2, 1009}, false) == Extents{1, 1009});
  CHECK(cut({0, 7}, true) == Extents{1, 7});
}

TEST_CASE("any range of what was committed is that slice, for each codec") {
  const std::string bytes = noise(3 * 211 * 5 * 4);
  const Source source(Catalog{.tensors = {dense("w", {3, 211, 5}, DType::F32, bytes)}});
  std::mt19937 random(1);
  for (const char* codec : {"none", "zstd", "gzip", "blosc"}) {
    const testing::Scratch scratch;
    const Part part =
        Source::open(commit(scratch, source, {{"codec", codec}, {"chunk-size", "900"}}))
            .tensor("w")
            .part();
    CHECK(part.info().reader->granule() == (codec == std::string("none") ? 0 : 43 * 5 * 4));
    for (int round = 0; round < 50; ++round) {
      const std::size_t offset = random() % bytes.size();
      std::string out(random() % (bytes.size() - offset + 1), '\0');
      part.read(offset, std::as_writable_bytes(std::span(out)));
      REQUIRE(out == bytes.substr(offset, out.size()));
    }
  }
}

TEST_CASE("an array that is one raw run of a file is located") {
  const testing::Scratch scratch;
  const Source source(Catalog{.tensors = {dense("one", {1000}, DType::U8, noise(1000)),
                                          dense("two", {200'000}, DType::U8, noise(200'000))}});
  const Source stored = Source::open(commit(scratch, source, {{"chunk-size", "100K"}}));
  CHECK(stored.tensor("one").part().caps().map);
  CHECK_FALSE(stored.tensor("two").part().caps().locate);
}

TEST_CASE("layouts, types and values that Zarr and JSON lack come back exactly") {
  const Value odd = Value::map({{"ztconvert", "theirs"},
                                {"bytes", Value::bytes(std::as_bytes(std::span("\0\xff", 2)))},
                                {"nan", Value::from_bits(Value::Kind::F32, 0x7fc00123)},
                                {"text", "\xff"},
                                {"keys", Value::map({{Value::integer(1), Value()}})},
                                {"tag", Value::map({{"$bytes", "no"}})},
                                {"none", Value::array({}, Value::Kind::I16)}});
  Catalog catalog{.attributes = odd};
  catalog.tensors = {{.name = "z",
                      .shape = {3, 5},
                      .layout = "acme.pair/1",
                      .attributes = odd,
                      .parts = {testing::make_part("a/b", DType::BF16, noise(6)),
                                testing::make_part("empty", DType::F32, "")}},
                     dense("z/c", {2}, DType::F32, noise(16), "complex64"),
                     dense("y", {3}, DType::U16, noise(6), "acme.posit/1"),
                     dense("x", {6}, DType::U8, noise(3), "f4_e2m1")};
  catalog.tensors[1].attributes = odd;
  const testing::Scratch scratch;
  const Source stored = Source::open(commit(scratch, Source(catalog)));

  CHECK(stored.catalog().attributes == odd);
  REQUIRE(stored.catalog().tensors.size() == catalog.tensors.size());
  for (std::size_t t = 0; t < catalog.tensors.size(); ++t) {
    const TensorInfo& before = catalog.tensors[t];
    const TensorInfo& after = stored.catalog().tensors[t];
    CHECK(std::tie(after.name, after.shape, after.layout, after.attributes) ==
          std::tie(before.name, before.shape, before.layout, before.attributes));
    for (const PartInfo& part : before.parts) {
      const Part back = stored.tensor(before.name).part(part.name);
      CHECK((back.info().dtype == part.dtype && back.info().type == part.type));
      CHECK(bytes_of(back) == bytes_of(Source(catalog).tensor(before.name).part(part.name)));
    }
  }
}

TEST_CASE("a commit mends a chunk of its parent that was damaged") {
  const testing::Scratch scratch;
  const std::string bytes = noise(100'000);
  const Source source(Catalog{.tensors = {dense("w", {bytes.size()}, DType::U8, bytes)}});
  const Location chunk = Source::open(commit(scratch, source)).tensor("w").part().locate();
  const std::string& path = chunk.store->path();
  scratch.write(path.substr(path.rfind("repo/")), bytes.substr(0, bytes.size() - 1) + "?");
  CHECK(bytes_of(Source::open(commit(scratch, source)).tensor("w").part()) == bytes);
}

TEST_CASE("a source whose digest is wrong leaves no chunk behind") {
  const testing::Scratch scratch;
  Catalog catalog{.tensors = {dense("w", {400'000}, DType::U8, noise(400'000))}};
  commit(scratch, Source(catalog));
  const std::vector<std::string> before = scratch.entries();
  catalog.tensors[0].parts[0].digest = "xxh3:0000000000000000";
  const Error error =
      testing::refusal([&] { commit(scratch, Source(catalog), {{"chunk-size", "100K"}}); });
  CHECK(error.kind() == ErrorKind::Malformed);
  CHECK(scratch.entries() == before);
}

}  // namespace
}  // namespace zt
