#include "zt/manifest_codec.hpp"

#include <algorithm>

#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace zt {
namespace {

template <class Named>
const Named* find_named(const std::vector<Named>& sorted, std::string_view name) {
  const auto found = std::ranges::lower_bound(sorted, name, std::less(), &Named::name);
  return found != sorted.end() && found->name == name ? &*found : nullptr;
}

std::string read_manifest_bytes(const Store& file, const Footer& footer, const Limits& limits) {
  check_limit(limits, Limit::MetadataBytes, footer.manifest_length, "the manifest");
  std::string bytes(footer.manifest_length, '\0');
  file.read(footer.manifest_offset, std::as_writable_bytes(std::span(bytes)));
  if (xxh3(as_bytes(bytes)) != footer.manifest_hash) {
    reject("ManifestHash",
           "the manifest does not match its hash: the file is damaged; get it again");
  }
  return bytes;
}

}  // namespace

const ManifestObject* Manifest::find_object(std::string_view name) const {
  return find_named(objects, name);
}

const Shard* Manifest::find_shard(std::string_view name) const { return find_named(shards, name); }

std::optional<Manifest> read_manifest(const Store& file, const Context& context) {
  return in_file(file.path(), [&]() -> std::optional<Manifest> {
    const Footer footer = read_footer(file);
    if (footer.manifest_length == 0) {
      return std::nullopt;
    }
    Manifest manifest =
        parse_manifest(read_manifest_bytes(file, footer, context.limits), context.limits);
    std::ranges::for_each(manifest.shards, validate_shard);
    for (const ManifestObject& object : manifest.objects) {
      validate_object(object, manifest, file.size() - footer_length, vocabulary_of(context));
    }
    check_blob_overlap(manifest, footer);
    return manifest;
  });
}

TensorInfo tensor_of(const ManifestObject& object) {
  TensorInfo tensor{.name = object.name,
                    .shape = object.shape,
                    .layout = object.layout,
                    .attributes = object.attributes};
  tensor.parts.reserve(object.parts.size());
  for (const ManifestPart& part : object.parts) {
    tensor.parts.push_back({.name = part.name,
                            .dtype = part.dtype,
                            .type = part.type,
                            .length = part.encoding.empty() ? part.length : part.decoded_length,
                            .digest = part.digest,
                            .location = {.offset = part.offset, .length = part.length},
                            .encoding = part.encoding});
  }
  return tensor;
}

ManifestObject object_of(const TensorInfo& tensor) {
  const bool empty_map = tensor.attributes.is_map() && tensor.attributes.size() == 0;
  ManifestObject object{.name = tensor.name,
                        .shape = tensor.shape,
                        .layout = tensor.layout,
                        .attributes = empty_map ? Value() : tensor.attributes};
  object.parts.reserve(tensor.parts.size());
  for (const PartInfo& part : tensor.parts) {
    object.parts.push_back({.name = part.name,
                            .dtype = part.dtype,
                            .type = part.type,
                            .length = part.length,
                            .digest = part.digest});
  }
  std::ranges::sort(object.parts, {}, &ManifestPart::name);
  return object;
}

}  // namespace zt
