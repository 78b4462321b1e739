// What a Source and its handles share.
#pragma once

#include "zt/source.hpp"

namespace zt {

struct SourceState {
  // Validates the catalog, and gives its encoded parts their readers. One that is `from_files` is
  // also held to Limits::expanded_bytes.
  static Source make(Catalog catalog, const Context& context, bool map,
                     Provenance provenance = Provenance::Projection,
                     std::shared_ptr<const Manifest> manifest = nullptr, bool from_files = false);
  // A source over an edited copy of `parent`'s catalog. The caller has validated what it changed.
  static Source derive(const Source& parent, Catalog catalog);
  // One of a source's tensors, for TensorInfo::inputs. It keeps the source alive.
  static std::shared_ptr<const TensorInfo> share(const Source& source, const TensorInfo& tensor);
  static const SourceState& of(const Source& source) { return *source.state_; }

  // Whether no other part has a byte on this one's pages.
  bool owns_its_pages(const PartInfo& part) const;

  Catalog catalog;
  Context context;
  bool map = true;
  Provenance provenance = Provenance::Projection;
  std::shared_ptr<const Manifest> manifest{};
  std::vector<const TensorInfo*> by_name{};
  std::vector<const Location*> by_place{};  // of parts that are not empty; by store, then offset
  std::vector<std::uint64_t> reach{};  // of each of those: the furthest end so far in its store
};

}  // namespace zt
