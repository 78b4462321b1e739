// Reading a manifest, the rules over it (specification, section 3.6), and the catalog that it
// gives.

#include "base/containers.hpp"
#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "zt/format.hpp"

namespace zt {
namespace {

template <class Named>
const Named* find_sorted(const std::vector<Named>& sorted, std::string_view name) {
  const auto found = std::ranges::lower_bound(sorted, name, std::less(), &Named::name);
  return found != sorted.end() && found->name == name ? &*found : nullptr;
}

std::string file_named(std::string_view shard) {
  return shard.empty() ? "the file" : fmt::format("shard '{}'", shard);
}

void check_blob(const ManifestPart& part, const Manifest& manifest, std::uint64_t data_end) {
  if (!is_blob_offset(part.offset)) {
    reject("BlobAlignment", "the offset of part '{}', {}, is not a positive multiple of {}",
           part.name, part.offset, alignment_floor);
  }
  if (!part.shard.empty()) {
    const Shard* shard = manifest.find_shard(part.shard);
    if (shard == nullptr) {
      reject("ShardRef", "part '{}' is in shard '{}', which the shard table lacks", part.name,
             part.shard);
    }
    data_end = shard->size - footer_length;
  }
  if (!within(part.offset, part.length, data_end)) {
    reject("BlobBounds", "part '{}' ({} bytes at {}) runs past the data of {}, which ends at {}",
           part.name, part.length, part.offset, file_named(part.shard), data_end);
  }
}

struct BlobUse {
  std::string_view shard;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  const ManifestObject* object = nullptr;  // null for the manifest

  auto place() const { return std::tie(shard, offset, length); }
  std::string describe() const {
    return fmt::format("{} ({} bytes at {})",
                       object != nullptr ? "tensor '" + object->name + "'" : "the manifest", length,
                       offset);
  }
};

// `files` has the root, and then either no shard or all of them in the order of the table.
TensorInfo locate(const ManifestObject& object, const Manifest& manifest,
                  std::span<const std::shared_ptr<const Store>> files) {
  TensorInfo tensor = tensor_of(object);
  for (std::size_t index = 0; index < object.parts.size(); ++index) {
    const std::string& shard = object.parts[index].shard;
    const std::size_t file =
        shard.empty() ? 0 : 1 + (manifest.find_shard(shard) - manifest.shards.data());
    PartInfo& part = tensor.parts[index];
    if (file >= files.size()) {
      tensor.unreadable = fmt::format("it is in shard '{}', which was not opened", shard);
    } else if (file == 0 || digest_algorithm(part.digest)) {
      part.location.store = files[file];
    } else {
      part.location.store = ShardFile{manifest.shards[file - 1], files[file]}.handle();
    }
  }
  return tensor;
}

}  // namespace

const ManifestObject* Manifest::find_object(std::string_view name) const {
  return find_sorted(objects, name);
}

const Shard* Manifest::find_shard(std::string_view name) const { return find_sorted(shards, name); }

std::optional<Manifest> read_manifest(const Store& file, const Context& context) {
  return in_file(file.path(), [&]() -> std::optional<Manifest> {
    const Footer footer = read_footer(file);
    if (footer.manifest_length == 0) {
      return std::nullopt;
    }
    check_limit(context.limits, &Limits::metadata_bytes, footer.manifest_length, "the manifest");
    const std::string bytes = read_range(file, footer.manifest_offset, footer.manifest_length);
    if (xxh3(as_bytes(bytes)) != footer.manifest_hash) {
      reject("ManifestHash",
             "the manifest does not match its hash: the file is damaged; get it again");
    }
    Manifest manifest = parse_manifest(bytes, context.limits);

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

void validate_object(const ManifestObject& object, const Manifest& manifest, std::uint64_t data_end,
                     const Vocabulary& vocabulary) {
  in_tensor(object.name, [&] {
    check_zt_shape(object.shape);
    for (const ManifestPart& part : object.parts) {
      check_blob(part, manifest, data_end);
    }
    vocabulary.check(tensor_of(object));
  });
}

void check_blob_overlap(const Manifest& manifest, const Footer& footer) {
  std::vector<BlobUse> uses{{{}, footer.manifest_offset, footer.manifest_length}};
  for (const ManifestObject& object : manifest.objects) {
    for (const ManifestPart& part : object.parts) {
      if (part.length > 0) {
        uses.push_back({part.shard, part.offset, part.length, &object});
      }
    }
  }
  std::ranges::sort(uses, {}, &BlobUse::place);
  const auto clash = std::ranges::adjacent_find(uses, [](const BlobUse& a, const BlobUse& b) {
    return a.shard == b.shard && a.place() != b.place() && a.offset + a.length > b.offset;
  });
  if (clash != uses.end()) {
    reject("BlobOverlap", "{} and {} overlap in part in {}", clash->describe(),
           std::next(clash)->describe(), file_named(clash->shard));
  }
}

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
      const ShardResolver resolver =
          options.resolver ? options.resolver
                           : neighbour_resolver(context, folder, name, manifest->shards);
      auto shards = in_file(file->path(), [&] { return open_shards(manifest->shards, resolver); });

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
