// The .zt container, and its CBOR.
#include "base/digest.hpp"
#include "base/text.hpp"
#include "fuzz/targets/harness.hpp"
#include "fuzz/targets/models.hpp"
#include "store/folder.hpp"
#include "zt/cbor.hpp"
#include "zt/codec.hpp"
#include "zt/verify.hpp"

namespace zt::fuzz {
namespace {

// Each blob starts a page.
std::string container(std::span<const std::string> blobs, const std::string& manifest) {
  std::string file(file_magic);
  for (const std::string& blob : blobs) {
    file.resize(next_blob_offset(file.size(), alignment_floor));
    file += blob;
  }
  if (manifest.empty()) {
    return file + encode_footer({});
  }
  file.resize(next_blob_offset(file.size(), alignment_floor));
  return file + manifest + encode_footer({file.size(), manifest.size(), xxh3(as_bytes(manifest))});
}

std::shared_ptr<const Store> only_shard(const Shard& /*wanted*/) {
  static const auto shard =
      locate_in_memory(container(std::vector<std::string>{"shard"}, ""), "shard").store;
  return shard;
}

// A whole file; or a manifest and then its blobs.
void parse_zt(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  const std::string file = input.starts_with(file_magic)
                               ? std::string(input)
                               : container(std::span(pieces).subspan(1), pieces[0]);
  const Source source = open_bytes(file, "zt", {.resolver = only_shard});
  canonical_violations(*source.catalog().files.front(), context());
  if (const Manifest* manifest = source.manifest()) {
    refusal_of([&] { content_digest(*manifest); });
    expect(
        parse_manifest(encode_manifest(*manifest), {}).objects.size() == manifest->objects.size(),
        "a manifest can be written again");
  }
  exercise(source, input.size());
}

// Without its digests, a file's blobs may change.
std::string taken_apart(const std::string& file, bool digests) {
  Manifest manifest = *read_manifest(*Store::from_memory(as_bytes(file)), context());
  std::vector<std::string> pieces(1);
  for (ManifestObject& object : manifest.objects) {
    for (ManifestPart& part : object.parts) {
      if (part.length != 0) {
        pieces.push_back(file.substr(part.offset, part.length));
        part.offset = (pieces.size() - 1) * alignment_floor;
      } else {
        part.offset = alignment_floor;
      }
      part.digest = digests ? part.digest : "";
    }
  }
  pieces[0] = encode_manifest(manifest);
  return joined(pieces);
}

Seeds zt_seeds() {
  const Manifest root{
      .shards = {identify_shard("s", *only_shard({}))},
      .objects = {{.name = "w",
                   .shape = {5},
                   .parts = {{.shard = "s", .offset = alignment_floor, .length = 5}}}}};
  Seeds seeds = {encode_manifest(root), container({}, ""), container({}, encode_manifest(root))};
  for (const Catalog& model : {dense_model(), block_model(), layout_model()}) {
    for (const char* encoding : {"", "zt.zstd-seekable/1", "ztconvert.planes/1"}) {
      const Files files = written(source_of(model), "m.zt", {.encode = {encoding}});
      seeds.push_back(taken_apart(files.at(0).second, true));
      seeds.push_back(taken_apart(files.at(0).second, false));
    }
  }
  return seeds;
}

// Each value has one encoding.
void parse_cbor(std::string_view input) {
  CborReader(input).skip();
  const Value value = CborReader(input).value(context().limits);
  CborWriter writer;
  writer.value(value);
  expect(std::move(writer).finish() == input, "a value is written as it was read");
}

Seeds cbor_seeds() {
  const Value attributes = sample_attributes();
  std::vector<Value> values = {attributes, Value::array({Value::integer(-1), Value::integer(500)})};
  for (const auto& [key, value] : attributes.entries()) {
    values.push_back(value);
  }
  Seeds seeds;
  for (const Value& value : values) {
    CborWriter writer;
    writer.value(value);
    seeds.push_back(std::move(writer).finish());
  }
  return seeds;
}

}  // namespace

const Target zt_target{"zt",
                       "framework/src/format/frame framework/src/format/manifest "
                       "framework/src/format/names framework/src/container/reader",
                       parse_zt, zt_seeds};
const Target cbor_target{"cbor", "framework/src/format/cbor", parse_cbor, cbor_seeds};

}  // namespace zt::fuzz
