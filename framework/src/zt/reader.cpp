#include <array>

#include "base/containers.hpp"
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "zt/format.hpp"
#include "zt/manifest_codec.hpp"
#include "zt/shard_files.hpp"

namespace zt {
namespace {

// `files` has the root, and then either no shard or all of them in the order of the table.
TensorInfo locate(const ManifestObject& object, const Manifest& manifest,
                  std::span<const std::shared_ptr<const Store>> files) {
  TensorInfo tensor = tensor_of(object);
  for (std::size_t index = 0; index < object.parts.size(); ++index) {
    const std::string& shard = object.parts[index].shard;
    const std::size_t file =
        shard.empty() ? 0 : 1 + (manifest.find_shard(shard) - manifest.shards.data());
    if (file < files.size()) {
      tensor.parts[index].location.store = files[file];
    } else {
      tensor.unreadable = fmt::format("it is in shard '{}', which was not opened", shard);
    }
  }
  return tensor;
}

void keep_needed_shard_digests(const Manifest& manifest,
                               std::span<std::shared_ptr<const Store>> shards) {
  std::vector<bool> done(shards.size());
  for (const ManifestObject& object : manifest.objects) {
    for (const ManifestPart& part : object.parts) {
      if (part.shard.empty() || digest_algorithm(part.digest)) {
        continue;
      }
      const std::size_t index = manifest.find_shard(part.shard) - manifest.shards.data();
      if (!done[index]) {
        shards[index] = with_shard_entry(shards[index], manifest.shards[index]);
        done[index] = true;
      }
    }
  }
}

}  // namespace

OpenedCatalog open_zt(const Context& context, const std::shared_ptr<const Store>& file,
                      const Folder& folder, std::string_view name, const OpenOptions& options) {
  Catalog catalog{.format = "zt", .path = file->path(), .root = file->path(), .files = {file}};
  std::optional<Manifest> manifest = read_manifest(*file, context);
  if (!manifest) {
    return {std::move(catalog), Provenance::DataShard};
  }
  if (!manifest->shards.empty()) {
    catalog.kind = SourceKind::Sharded;
    if (options.open_shards) {
      auto shards = in_file(file->path(), [&] {
        return open_shards(manifest->shards,
                           options.resolver
                               ? options.resolver
                               : neighbour_resolver(context, folder, name, manifest->shards));
      });
      keep_needed_shard_digests(*manifest, shards);
      catalog.files.insert(catalog.files.end(), shards.begin(), shards.end());
    }
  }
  if (!manifest->attributes.is_null()) {
    catalog.attributes = manifest->attributes;
  }
  catalog.tensors = map_to_vector(manifest->objects, [&](const ManifestObject& object) {
    return locate(object, *manifest, catalog.files);
  });
  return {std::move(catalog), Provenance::Root,
          std::make_shared<const Manifest>(std::move(*manifest))};
}

}  // namespace zt
