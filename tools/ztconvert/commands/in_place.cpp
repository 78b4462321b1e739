#include "commands/in_place.hpp"

#include <algorithm>
#include <filesystem>

namespace zt::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const Catalog& catalog, std::string cause) {
  throw Error(ErrorKind::InvalidInput, std::move(cause)).in_file(catalog.path);
}

// Nothing in a .zt says how it was asked to be cut or encoded. The files of a root that are not
// named after it are other models.
void keep_zt_form(const Catalog& catalog, ConvertOptions& options) {
  const std::string shard_prefix = fs::path(catalog.root).replace_extension().string() + '-';
  std::uint64_t largest_shard = 0;
  for (const auto& file : catalog.files) {
    largest_shard =
        std::max(largest_shard, file->path().starts_with(shard_prefix) ? file->size() : 0);
  }
  options.max_shard_size = options.max_shard_size != 0 ? options.max_shard_size : largest_shard;
  for (const TensorInfo& tensor : catalog.tensors) {
    for (const PartInfo& part : tensor.parts) {
      options.encode.name = options.encode.name.empty() ? part.encoding : options.encode.name;
    }
  }
}

// A set is written under the names in its origin record, where a change of type would alter them.
Source with_names_of(const Source& original, const Source& edited) {
  Catalog catalog = edited.catalog();
  catalog.origin = original.catalog().origin;
  return Source(std::move(catalog), edited.context());
}

}  // namespace

ConvertReport edit_in_place(const Request& request) {
  const std::string& path = request.operands[0];
  if (path.find("://") != std::string::npos) {
    misuse("--in-place takes a path on a local disk, and no URL");
  }
  ConvertOptions options = request.writing;
  if (!options.dry_run) {
    recover(path);
  }
  const Source source = request.open_unedited(path);
  const Catalog& catalog = source.catalog();
  if (catalog.kind == SourceKind::Repository) {
    refuse(catalog, "a repository is not edited in place: commit REPO@REF to REPO");
  }
  if (!options.format.empty() && options.format != catalog.format) {
    refuse(catalog, "an edit in place keeps the format, which is " + catalog.format);
  }
  options.format = catalog.format;
  const bool is_zt = source.manifest() != nullptr;
  if (is_zt) {
    keep_zt_form(catalog, options);
  }
  const bool is_set = catalog.files.size() > 1 && !is_zt;
  const std::string folder = catalog.root.substr(0, catalog.root.rfind('/') + 1);
  const std::string target = !is_set ? catalog.root : folder.empty() ? "./" : folder;
  const Source edited = transform_for(source, request.transforms, target, options);
  return convert(is_set ? with_names_of(source, edited) : edited, target, options);
}

}  // namespace zt::cli
