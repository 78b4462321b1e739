#include "base/digest.hpp"
#include "base/text.hpp"
#include "support/testing.hpp"

namespace zt::testing {
namespace {

TensorInfo located(std::string name, const std::shared_ptr<const Store>& file, std::uint64_t offset,
                   std::uint64_t length) {
  return {.name = std::move(name),
          .shape = {length},
          .parts = {{.length = length, .location = {file, offset, length}}}};
}

Source source_of(std::vector<TensorInfo> tensors, bool views = false) {
  return Source({.path = "model", .tensors = std::move(tensors), .views = views});
}

TEST_CASE("tensors are sorted by name, and the catalog keeps the file's order") {
  const Source source =
      source_of({dense("b", {1}, DType::U8, "b"), dense("a", {1}, DType::U8, "a")});
  CHECK(source.tensors()[0].name() == "a");
  CHECK(source.catalog().tensors[0].name == "b");
  CHECK_FALSE(source.find("c"));
  CHECK(refusal([&] { source.tensor("c"); }).kind() == ErrorKind::NotFound);
  CHECK(refusal([&] { source.tensor("a").part("scales"); }).what() == mentions("only data"));
}

TEST_CASE("no catalog is trusted") {
  const std::string bytes = noise(64);
  const auto file = Store::from_memory(as_bytes(bytes));
  TensorInfo huge = located("culprit", file, 0, 8);
  huge.shape = {1ULL << 32, 1ULL << 32};
  TensorInfo short_of_bytes = located("culprit", file, 0, 8);
  short_of_bytes.shape = {9};
  const std::vector<std::pair<std::vector<TensorInfo>, std::string>> cases = {
      {{located("culprit", file, 60, 8)}, "BlobBounds"},
      {{located("culprit", file, UINT64_MAX, 8)}, "BlobBounds"},
      {{located("a", file, 0, 8), located("culprit", file, 4, 8)}, "BlobOverlap"},
      {{located("culprit", file, 0, 8), located("culprit", file, 8, 8)}, "NameCollision"},
      {{located("culprit\xff", file, 0, 8)}, "Name"},
      {{{.name = "culprit"}}, "Schema"},
      {{huge}, "Shape"},
      {{short_of_bytes}, "DenseSize"}};
  for (const auto& bad : cases) {
    const Error error = refusal([&] { source_of(bad.first); });
    CHECK(error.rule() == bad.second);
    CHECK(error.what() == mentions("culprit"));
  }
  CHECK_NOTHROW(source_of({located("a", file, 0, 8), located("tied", file, 0, 8)}));
  CHECK_NOTHROW(source_of({located("a", file, 0, 8), located("view", file, 4, 8)}, true));
}

TEST_CASE("caps say which operations will work") {
  const Scratch scratch;
  const std::string bytes = noise(1 << 18);
  const auto file = Store::open(scratch.write("f", bytes));
  TensorInfo alone = located("alone", file, 1 << 17, 100);
  alone.parts[0].digest = digest_of(DigestAlgorithm::Sha256, as_bytes(bytes).subspan(1 << 17, 100));
  const Source source = source_of({located("a", file, 24, 8), located("b", file, 32, 8), alone});

  const Part crowded = source.tensor("a").part();
  CHECK(crowded.caps().alignment == 8);
  CHECK_FALSE(crowded.caps().evict);
  CHECK_FALSE(crowded.caps().verify);
  CHECK(refusal([&] { crowded.evict(); }).kind() == ErrorKind::Unsupported);
  CHECK(crowded.verify() == Verified::NoDigest);

  const Part part = source.tensor("alone").part();
  CHECK(part.caps().evict);
  CHECK(part.verify() == Verified::Digest);
  const Bytes mapped = part.map();
  part.prefetch();
  part.evict();
  CHECK(mapped.borrowed);
  CHECK(as_text(mapped.span) == bytes.substr(1 << 17, 100));
}

TEST_CASE("a ranged read stays within its part") {
  const Part part = source_of({dense("t", {4}, DType::U8, "abcd")}).tensor("t").part();
  std::string out(2, ' ');
  part.read(1, std::as_writable_bytes(std::span(out)));
  CHECK(out == "bc");
  CHECK(refusal([&] { part.read(3, std::as_writable_bytes(std::span(out))); }).kind() ==
        ErrorKind::InvalidInput);
}

TEST_CASE("an unreadable tensor is listed, and refuses only to be read") {
  const Source source = source_of({{.name = "odd", .shape = {3}, .unreadable = "type 99"}});
  CHECK(source.tensor("odd").shape() == std::vector<std::uint64_t>{3});
  CHECK(std::string(refusal([&] { source.tensor("odd").part(); }).what()) ==
        "model: tensor 'odd': type 99; set the option exclude to GLOB");
}

}  // namespace
}  // namespace zt::testing
