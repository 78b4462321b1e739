#include "zt/codec.hpp"

#include <cstring>

#include "framework/zt/image.hpp"

namespace zt::testing {
namespace {

const std::string good_part = "'dtype': 'u8', 'blob': [4096, 4]";
const std::string shard_table = "'shards': {'s': {'size': 8232, 'digest': 'xxh3:00'}}";

std::string object(const std::string& part = good_part,
                   const std::string& rest = "'shape': [4], 'layout': 'dense'") {
  return "{" + rest + ", 'parts': {'data': {" + part + "}}}";
}

std::string root(const std::string& only, const std::string& rest = "'later': 0") {
  return "{'objects': {'t': " + only + "}, " + rest + "}";
}

std::string file_of(const std::string& json) { return Image{cbor_of(quoted(json))}.bytes(); }

Manifest read(const std::string& json, const Context& context = {}) {
  return *read_manifest(*in_memory(file_of(json)), context);
}

std::string rule_of(const std::string& file) {
  const Error error = refusal([&] { read_manifest(*in_memory(file)); });
  CHECK(error.path() == "m.zt");
  return error.rule();
}

// `back` counts from the end of the file.
std::string patched(std::string file, std::size_t back, std::uint64_t value) {
  std::memcpy(&file[file.size() - back], &value, sizeof value);
  return file;
}

TEST_CASE("a bad frame is refused under its rule") {
  const std::string good = file_of(root(object()));
  CHECK(rule_of(good.substr(0, 47)) == "FileTooSmall");
  CHECK(rule_of("X" + good.substr(1)) == "HeaderMagic");
  CHECK(rule_of(good.substr(0, good.size() - 1)) == "FooterMagic");
  CHECK(rule_of(patched(good, 16, 3)) == "Version");
  CHECK(rule_of(patched(good, 32, (1U << 30) + 1)) == "ManifestTooLarge");
  CHECK(rule_of(patched(good, 40, 16385)) == "BlobAlignment");
  CHECK(rule_of(patched(good, 40, 0)) == "BlobAlignment");
  CHECK(rule_of(patched(good, 40, UINT64_MAX - 4095)) == "ManifestBounds");
  CHECK(rule_of(patched(good, 32, good.size() - 16384 - 39)) == "ManifestBounds");
  CHECK(rule_of(patched(good, 32, 0)) == "ManifestBounds");
  CHECK(rule_of(patched(good, 24, 1)) == "ManifestHash");
}

TEST_CASE("a data shard has no manifest, and the reserved field is ignored") {
  CHECK_FALSE(read_manifest(*in_memory(Image{.manifest_offset = 8}.bytes())));
  CHECK(read_manifest(*in_memory(patched(file_of(root(object())), 16, 0x700000002))));
}

TEST_CASE("a bad manifest is refused under its rule") {
  const auto with = [](const std::string& more) { return root(object(good_part + ", " + more)); };
  const auto at = [](const std::string& blob) {
    return root(object("'dtype': 'u8', 'blob': " + blob), shard_table);
  };
  const auto shaped = [](const std::string& shape) {
    return root(object(good_part, "'layout': 'dense', 'shape': " + shape));
  };
  const auto named = [](const std::string& name) {
    return "{'objects': {'" + name + "': " + object() + "}}";
  };
  const auto shard = [](const std::string& entry) {
    return root(object(), "'shards': {" + entry + "}");
  };
  std::string rank_65 = "[4";
  for (int dimension = 1; dimension < 65; ++dimension) {
    rank_65 += ", 1";
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[]", "Schema"},
      {"{}", "Schema"},
      {"{'objects': []}", "Schema"},
      {"{'objects': {'$map': [[1, {}]]}}", "Schema"},
      {root("{'shape': [], 'layout': 'a.b/1', 'parts': {}}"), "Schema"},
      {root(object(good_part, "'shape': [4]")), "Schema"},
      {root(object(good_part, "'layout': 'dense'")), "Schema"},
      {root(object("'dtype': 'u8'")), "Schema"},
      {root(object("'blob': [4096, 4]")), "Schema"},
      {root(object("'dtype': 'bool', 'blob': [4096, 4]")), "Schema"},
      {shaped("[-4]"), "Schema"},
      {at("[4096]"), "Schema"},
      {at("[4096, 4, 0]"), "Schema"},
      {at("'ab'"), "Schema"},
      {with("'encoding': 'a.b/1'"), "Schema"},
      {with("'encoding': '', 'decoded_length': 4"), "Schema"},
      {with("'decoded_length': 4"), "Schema"},
      {with("'digest': 'xxh3:AB'"), "Schema"},
      {with("'digest': 'ab'"), "Schema"},
      {with("'type': 'complex64'"), "Schema"},
      {root(object(), "'attributes': 1"), "Schema"},
      {root(object(), "'attributes': {'$map': [[1, 2]]}"), "Schema"},
      {shard("'s': {'size': 47, 'digest': 'xxh3:00'}"), "Schema"},
      {shard("'s': {'size': 48}"), "Schema"},
      {named(""), "Name"},
      {named("a\\u0000b"), "Name"},
      {named(std::string(1025, 'n')), "Name"},
      {root(object(), "'attributes': {'': 1}"), "Name"},
      {root("{'shape': [], 'layout': 'a.b/1', 'parts': {'': {" + good_part + "}}}"), "Name"},
      {shard("'a/b': {}"), "ShardName"},
      {shard("'.a': {}"), "ShardName"},
      {shard("'" + std::string(65, 's') + "': {}"), "ShardName"},
      {with("'shard': ''"), "ShardName"},
      {with("'shard': 's'"), "ShardRef"},
      {shaped(rank_65 + "]"), "Shape"},
      {shaped("[4294967296, 4294967296]"), "Shape"},
      {at("[0, 4]"), "BlobAlignment"},
      {at("[4097, 0]"), "BlobAlignment"},
      {at("[20480, 4]"), "BlobBounds"},
      {at("[4096, 18446744073709551615]"), "BlobBounds"},
      {at("[8192, 4], 'shard': 's'"), "BlobBounds"},
      {at("[16384, 4]"), "BlobOverlap"},
      {root("{'shape': [4], 'layout': 'dense', 'parts': {'p': {" + good_part + "}}}"),
       "LayoutRule"},
      {shaped("[5]"), "DenseSize"},
      {root(object("'dtype': 'f32', 'blob': [4096, 4]",
                   "'layout': 'dense', 'shape': [4611686018427387905]")),
       "DenseSize"},
  };
  for (const auto& bad : cases) {
    CAPTURE(bad.first);
    CHECK(rule_of(file_of(bad.first)) == bad.second);
  }
}

TEST_CASE("of two faults, the one that is checked first is named") {
  CHECK(rule_of(Image{unhex("a1676f626a656374730000")}.bytes()) == "CborSyntax");
  const auto pair = [](const std::string& a, const std::string& b) {
    return file_of("{'objects': {'aa': " + a + ", 'b': " + b + "}}");
  };
  const std::string wrong_size = object("'dtype': 'u8', 'blob': [4096, 5]");
  CHECK(rule_of(pair(wrong_size, object("'dtype': 'u8', 'blob': [1, 4]"))) == "DenseSize");
  CHECK(rule_of(pair(wrong_size, object("'dtype': 'u9', 'blob': [1, 4]"))) == "Schema");
  CHECK(rule_of(pair(object(), wrong_size)) == "DenseSize");
}

TEST_CASE("blobs are identical or disjoint within each file") {
  const auto beside = [](const std::string& part) {
    return "{'objects': {'a': " + object() +
           ", 'b': " + object("'dtype': 'u8', " + part, "'shape': [], 'layout': 'a.b/1'") + "}, " +
           shard_table + "}";
  };
  CHECK(read(beside("'blob': [4096, 4]")).objects.size() == 2);
  CHECK(read(beside("'blob': [4096, 0]")).objects.size() == 2);
  CHECK(read(beside("'blob': [4096, 3], 'shard': 's'")).objects.size() == 2);
  const Error error = refusal([&] { read(beside("'blob': [4096, 3]")); });
  CHECK(error.rule() == "BlobOverlap");
  CHECK(error.what() == mentions("tensor 'a'"));
  CHECK(error.what() == mentions("tensor 'b'"));
}

TEST_CASE("unknown fields are ignored at every level") {
  const std::string more = "'x': {'y': [1, {'z': 'text'}, 1.5]}";
  CHECK(read(root(object(good_part + ", " + more, "'shape': [4], 'layout': 'dense', " + more),
                  more)) == read(root(object())));
  CHECK(read("{'$map': [[7, [1]], ['objects', {}]]}") == Manifest());
}

TEST_CASE("a manifest with every field is written as it was read") {
  const std::string json =
      "{'attributes': {'k': [1, 'a']}, " + shard_table + ", 'objects': {'b': " + object() +
      ", 'aa': " +
      object(
          "'dtype': 'u8', 'type': 'bool', 'blob': [4096, 9], 'shard': 's', 'digest': 'x:0', "
          "'encoding': 'a.b/1', 'decoded_length': 6",
          "'shape': [2, 3], 'layout': 'dense', 'attributes': {'n': null}") +
      "}}";
  const Manifest manifest = read(json);
  CHECK(manifest.objects[0].name == "aa");
  CHECK(manifest.find_object("aa")->parts[0] ==
        ManifestPart{"data", DType::U8, "bool", "s", 4096, 9, "a.b/1", 6, "x:0"});
  CHECK(manifest.find_object("a") == nullptr);
  CHECK(encode_manifest(manifest) == cbor_of(quoted(json)));
}

TEST_CASE("the limits bound a manifest") {
  for (const char* name : {"tensors", "metadata_bytes"}) {
    Context context;
    context.limits.set(name, 1);
    const Error error = refusal(
        [&] { read("{'objects': {'a': " + object() + ", 'b': " + object() + "}}", context); });
    CHECK(error.kind() == ErrorKind::LimitExceeded);
    CHECK(error.what() == mentions(name));
  }
}

TEST_CASE("the content digest covers what the specification lists, and no placement") {
  const std::string reduced = cbor_of(
      quoted("['zt.content/1', {'t': {'shape': [4], 'layout': 'dense', 'attributes': {'k': 1}, "
             "'parts': {'data': {'dtype': 'u8', 'type': 'bool', 'digest': 'xxh3:01'}}}}]"));
  const Manifest manifest =
      read(root(object("'dtype': 'u8', 'type': 'bool', 'digest': 'xxh3:01', 'blob': [4096, 9], "
                       "'shard': 's', 'encoding': 'a.b/1', 'decoded_length': 4",
                       "'shape': [4], 'layout': 'dense', 'attributes': {'k': 1}"),
                shard_table + ", 'attributes': {'file': 1}"));
  for (const auto algorithm : {DigestAlgorithm::Xxh3, DigestAlgorithm::Sha256}) {
    CHECK(content_digest(manifest, algorithm) == digest_of(algorithm, as_bytes(reduced)));
  }
  CHECK(refusal([] { content_digest(read(root(object()))); }).kind() == ErrorKind::Unsupported);
}

}  // namespace
}  // namespace zt::testing
