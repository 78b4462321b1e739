#include <fmt/core.h>

#include "framework/zt/image.hpp"
#include "zt/manifest.hpp"

namespace zt::testing {
namespace {

constexpr std::uint64_t page = 65536;

struct Placed {
  std::string name;
  std::uint64_t offset;
  std::string bytes;
  std::string more = "'digest': '" + xxh3_of(bytes) + "'";
};

Image image_of(const std::vector<Placed>& tensors, std::uint64_t manifest_offset,
               const std::string& rest = {}) {
  Image image{.manifest_offset = manifest_offset};
  std::vector<std::string> objects;
  for (const Placed& tensor : tensors) {
    objects.push_back(
        fmt::format("'{0}': {{'layout': 'dense', 'shape': [{1}], "
                    "'parts': {{'data': {{'dtype': 'u8', 'blob': [{2}, {1}], {3}}}}}}}",
                    tensor.name, tensor.bytes.size(), tensor.offset, tensor.more));
    image.blobs.emplace_back(tensor.offset, tensor.bytes);
  }
  image.manifest = cbor_of(quoted("{" + rest + "'objects': {" + join(objects) + "}}"));
  return image;
}

std::string violations(const std::string& file) {
  return join(canonical_violations(*in_memory(file)));
}

TEST_CASE("shared blobs and empty parts are canonical") {
  const Image image = image_of({{"a", page, "one"},
                                {"b", 2 * page, ""},
                                {"c", 2 * page, "two"},
                                {"d", 2 * page, ""},
                                {"e", page, "one"}},
                               3 * page);
  CHECK(violations(image.bytes()).empty());
  CHECK(violations(image_of({}, page).bytes()).empty());
}

TEST_CASE("each departure from canonical form is named") {
  const Placed first{"a", page, "one"};
  const std::vector<std::pair<Image, std::string>> cases = {
      {Image{}, "rule 1: it is a data shard"},
      {image_of({{"a", 2 * page, "one"}}, 3 * page), "rule 1: part 'data' of 'a'"},
      {image_of({first}, 3 * page), "rule 1: the manifest"},
      {image_of({{"a", 4096, "one"}}, page), "rule 2"},
      {image_of({{"a", 2 * page, "one"}, {"b", page, "two"}}, 3 * page), "rule 3: part"},
      {image_of({first, {"b", 2 * page, "one"}}, 3 * page), "instead of sharing"},
      {image_of({{"a", page, "one", "'x': 0"}}, 2 * page), "no xxh3 digest"},
      {image_of({{"a", page, "one", "'digest': 'sha256:00'"}}, 2 * page), "no xxh3 digest"},
      {image_of({{"a", page, "one", "'encoding': 'a.b/1', 'decoded_length': 3"}}, 2 * page),
       "is encoded"},
      {image_of({{"e\u0301", page, "one"}}, 2 * page), "rule 5"},
      {image_of({first}, 2 * page, "'attributes': {'e\u0301': 1}, "), "rule 5"},
      {image_of({first}, 2 * page, "'shards': {'s': {'size': 48, 'digest': 'x:0'}}, "), "rule 6"},
  };
  for (const auto& [image, words] : cases) {
    CHECK(violations(image.bytes()).c_str() == mentions(words));
  }
}

TEST_CASE("no byte that a digest leaves out may vary") {
  const std::string good = image_of({{"a", page, "one"}}, 2 * page).bytes();
  for (const std::size_t at : {std::size_t{8}, page - 1, page + 3, good.size() - 9}) {
    std::string dirty = good;
    dirty[at] = 1;
    CHECK(violations(dirty).c_str() == mentions("is not zero"));
  }
  CHECK(violations(std::string(good).insert(good.size() - 40, 1, '\0')).c_str() ==
        mentions("footer"));
}

}  // namespace
}  // namespace zt::testing
