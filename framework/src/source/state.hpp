// What a Source and its handles share, and the one place where a catalog is checked and made safe
// to read, whoever built it.
#pragma once

#include <tuple>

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
  bool from_files = false;  // it is as it was opened
  std::vector<const TensorInfo*> by_name{};
  std::vector<const Location*> by_place{};  // of parts that are not empty; by store, then offset
  std::vector<std::uint64_t> reach{};  // of each of those: the furthest end so far in its store
};

// Null, or a map with text keys.
void validate_attributes(const Context& context, const Value& attributes);

void validate_new_key(std::string_view key);

// The limits, the shape, the parts' names and bounds, and the metadata rules of its profiles.
void validate_tensor(const Context& context, const TensorInfo& tensor);

// The tensors by name. A repeated name is refused.
std::vector<const TensorInfo*> sort_by_name(const Catalog& catalog);

inline auto place_of(const Location* location) {
  return std::tuple(reinterpret_cast<std::uintptr_t>(location->store.get()), location->offset,
                    location->length);
}

// The parts that are located and not empty, by store and then by offset. A partial overlap is
// refused unless the catalog declares views.
std::vector<const Location*> sort_by_place(const Catalog& catalog);

// For a catalog that was read from files, and validated. Marks the tensors that are past
// Limits::expanded_bytes as unreadable, so that they are still listed.
void limit_expansion(const Context& context, Catalog& catalog);

// Puts one cache before the readers of all parts that are not computed and have none yet. It holds
// a granule that is read in part until all of it has been, or until Reader::finish(): in memory if
// there is room, or else in a scratch file, within Limits::scratch_bytes.
void add_granule_cache(const Limits& limits, Catalog& catalog);

}  // namespace zt
