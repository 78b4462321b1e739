// The content digest of a source of any format.
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "zt/append.hpp"
#include "zt/manifest_codec.hpp"
#include "zt/verify.hpp"

namespace zt {
namespace {

// A root's own entry keeps what a catalog does not, such as an empty map of attributes.
ManifestObject entry_for(const Source& source, const TensorInfo& tensor) {
  const Manifest* own = source.manifest();
  const ManifestObject* entry = own != nullptr ? own->find_object(tensor.name) : nullptr;
  if (tensor.parts.empty()) {
    require_readable(tensor);
  }
  ManifestObject object = object_of(tensor);
  if (entry != nullptr && object.attributes.is_null() && entry->attributes.size() == 0) {
    object.attributes = entry->attributes;
  }
  return object;
}

std::string digest_of_source(const Source& source) {
  if (source.provenance() == Provenance::DataShard) {
    fail(ErrorKind::InvalidInput, "it is a data shard, which describes no model; name its root");
  }
  Manifest manifest;
  manifest.objects.reserve(source.catalog().tensors.size());
  std::vector<StreamItem> unhashed;
  std::vector<ManifestPart*> entries;
  for (const TensorInfo& tensor : source.catalog().tensors) {
    ManifestObject& object = manifest.objects.emplace_back(entry_for(source, tensor));
    const std::vector<StreamItem> items = items_by_name(tensor);
    for (std::size_t index = 0; index < items.size(); ++index) {
      if (digest_algorithm(object.parts[index].digest) != DigestAlgorithm::Xxh3) {
        require_readable(tensor);
        unhashed.push_back(items[index]);
        entries.push_back(&object.parts[index]);
      }
    }
  }
  std::vector<std::string> digests =
      stream(source.context(), unhashed, {.task = "hashing", .digests = true});
  for (std::size_t index = 0; index < entries.size(); ++index) {
    entries[index]->digest = std::move(digests[index]);
  }
  return content_digest(manifest, DigestAlgorithm::Sha256);
}

}  // namespace

std::string content_digest(const Source& source) {
  return in_file(source.catalog().path, [&] { return digest_of_source(source); });
}

}  // namespace zt
