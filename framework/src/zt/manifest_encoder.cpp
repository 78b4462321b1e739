// Writes a manifest, and the reduced form that its content digest covers (specification, 6.4).
// Fields appear here in the order of their encoded keys.

#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/text_index.hpp"
#include "zt/cbor.hpp"
#include "zt/codec.hpp"

namespace zt {
namespace {

using PutPart = void (*)(CborWriter&, const ManifestPart&);

std::size_t count_set(std::initializer_list<bool> fields) {
  return std::ranges::count(fields, true);
}

void put_unless_empty(CborWriter& out, std::string_view key, std::string_view text) {
  if (!text.empty()) {
    out.text(key);
    out.text(text);
  }
}

void put_numbers(CborWriter& out, std::string_view key, std::span<const std::uint64_t> numbers) {
  out.text(key);
  out.begin_array(numbers.size());
  for (const std::uint64_t number : numbers) {
    out.number(number);
  }
}

void put_attributes(CborWriter& out, const Value& attributes, unsigned depth_of_values) {
  if (!attributes.is_null()) {
    out.text("attributes");
    out.value(attributes, depth_of_values - 1);
  }
}

template <class Entry, class Put>
void put_table(CborWriter& out, const std::vector<Entry>& entries, const Put& put) {
  auto order = pointers_by_name(entries);
  std::ranges::stable_sort(order, {}, [](const Entry* entry) { return entry->name.size(); });
  out.begin_map(order.size());
  for (const Entry* entry : order) {
    out.text(entry->name);
    put(out, *entry);
  }
}

void put_shard(CborWriter& out, const Shard& shard) {
  out.begin_map(2);
  out.text("size");
  out.number(shard.size);
  put_unless_empty(out, "digest", shard.digest);
}

void put_whole_part(CborWriter& out, const ManifestPart& part) {
  const bool encoded = !part.encoding.empty();
  out.begin_map(2 + count_set({!part.type.empty(), !part.shard.empty(), !part.digest.empty()}) +
                (encoded ? 2 : 0));
  put_numbers(out, "blob", {{part.offset, part.length}});
  put_unless_empty(out, "type", part.type);
  put_unless_empty(out, "dtype", to_string(part.dtype));
  put_unless_empty(out, "shard", part.shard);
  put_unless_empty(out, "digest", part.digest);
  put_unless_empty(out, "encoding", part.encoding);
  if (encoded) {
    out.text("decoded_length");
    out.number(part.decoded_length);
  }
}

void put_part_content(CborWriter& out, const ManifestPart& part) {
  if (part.digest.empty()) {
    fail(ErrorKind::Unsupported,
         "its part '{}' has no digest, so the manifest has no content digest", part.name);
  }
  out.begin_map(2 + count_set({!part.type.empty()}));
  put_unless_empty(out, "type", part.type);
  put_unless_empty(out, "dtype", to_string(part.dtype));
  put_unless_empty(out, "digest", part.digest);
}

void put_objects(CborWriter& writer, const Manifest& manifest, PutPart put_part) {
  put_table(writer, manifest.objects, [&](CborWriter& out, const ManifestObject& object) {
    in_tensor(object.name, [&] {
      out.begin_map(3 + count_set({!object.attributes.is_null()}));
      out.text("parts");
      put_table(out, object.parts, put_part);
      put_numbers(out, "shape", object.shape);
      out.text("layout");
      out.text(object.layout);
      put_attributes(out, object.attributes, object_attribute_depth);
    });
  });
}

}  // namespace

std::string encode_manifest(const Manifest& manifest) {
  CborWriter out;
  out.begin_map(1 + count_set({!manifest.shards.empty(), !manifest.attributes.is_null()}));
  if (!manifest.shards.empty()) {
    out.text("shards");
    put_table(out, manifest.shards, put_shard);
  }
  out.text("objects");
  put_objects(out, manifest, put_whole_part);
  put_attributes(out, manifest.attributes, file_attribute_depth);
  std::string bytes = std::move(out).finish();
  if (bytes.size() > max_manifest_length) {
    throw Error(ErrorKind::Unsupported,
                fmt::format("the metadata takes {} bytes, and a .zt manifest holds 1 GiB; leave "
                            "out large attributes or attachments",
                            bytes.size()),
                "ManifestTooLarge");
  }
  return bytes;
}

std::string content_digest(const Manifest& manifest, DigestAlgorithm algorithm) {
  CborWriter out;
  out.begin_array(2);
  out.text("zt.content/1");
  put_objects(out, manifest, put_part_content);
  return digest_of(algorithm, as_bytes(std::move(out).finish()));
}

}  // namespace zt
