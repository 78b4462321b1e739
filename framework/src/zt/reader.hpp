// Opening a .zt file with its shards.
#pragma once

#include "store/folder.hpp"
#include "zt/source.hpp"

namespace zt {

// Whether the file starts with the magic.
bool starts_like_zt(const Store& file);

struct OpenedCatalog {
  Catalog catalog{};  // with its kind, files, tensors and attributes
  Provenance provenance = Provenance::Root;
  std::shared_ptr<const Manifest> manifest{};
};

// `folder` holds the file under `name`.
OpenedCatalog open_zt(const Context& context, const std::shared_ptr<const Store>& file,
                 const Folder& folder, std::string_view name, const OpenOptions& options);

}  // namespace zt
