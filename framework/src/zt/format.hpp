// The provider and the sink of .zt.
#pragma once

#include "base/text.hpp"
#include "pipeline/sink.hpp"
#include "zt/codec.hpp"

namespace zt {

struct OpenedCatalog {
  Catalog catalog{};  // with its kind, files, tensors and attributes
  Provenance provenance = Provenance::Root;
  std::shared_ptr<const Manifest> manifest{};
};

// `folder` holds the file under `name`.
OpenedCatalog open_zt(const Context& context, const std::shared_ptr<const Store>& file,
                      const Folder& folder, std::string_view name, const OpenOptions& options);

std::unique_ptr<Sink> make_zt_sink(const Context& context, const Options& options);

// For names such as ours: "m-00002-of-00003.EXT" is a shard of "m.EXT".
OutputName parse_numbered_name(std::string_view name);

}  // namespace zt
