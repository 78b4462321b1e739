// Reading a part, wherever its bytes come from.
#pragma once

#include "base/containers.hpp"
#include "zt/catalog.hpp"
#include "zt/error.hpp"
#include "zt/sdk/checked.hpp"

namespace zt {

// Null if the tensor has no such part.
inline const PartInfo* find_part(const TensorInfo& tensor, std::string_view name) {
  return find_named(tensor.parts, name);
}

// Unsupported, with the reason, if the tensor is unreadable.
void require_readable(const TensorInfo& tensor);

// Fills `out` with decoded bytes of one of the tensor's parts. InvalidInput past the end. Errors
// name the tensor, and the file of a located part.
void read_part(const TensorInfo& tensor, const PartInfo& part, std::uint64_t offset,
               MutableByteSpan out);

// As the calls of Reader, for a part that may have none.
inline std::uint64_t granule_of(const PartInfo& part) {
  return part.reader ? part.reader->granule() : 0;
}
inline bool is_sequential(const PartInfo& part) { return part.reader && part.reader->sequential(); }
void finish_part(const PartInfo& part);

// Only its name, types and length.
PartInfo without_bytes(const PartInfo& part);

// Of a shape that was validated.
inline std::uint64_t elements_of(const TensorInfo& tensor) {
  return sdk::element_count(tensor.shape).value_or(0);
}

// The one walk over all that a tensor is made from, the nearest first. `visit` gets each input, and
// says whether to go on to that one's own.
template <class Visit>
void for_each_input(const TensorInfo& tensor, const Visit& visit) {
  for (const TensorInput& input : tensor.inputs) {
    if (visit(input)) {
      for_each_input(*input.tensor, visit);
    }
  }
}

// Calls visit(tensor, part) for the tensor's parts, and for those of all that it is made from.
template <class Visit>
void for_each_part_read(const TensorInfo& tensor, const Visit& visit) {
  const auto visit_parts = [&](const TensorInfo& owner) {
    std::ranges::for_each(owner.parts, [&](const PartInfo& part) { visit(owner, part); });
    return true;
  };
  visit_parts(tensor);
  for_each_input(tensor, [&](const TensorInput& input) { return visit_parts(*input.tensor); });
}

// Visits the store of each file, attachment and located part, once.
void for_each_store(const Catalog& catalog, const std::function<void(const Store&)>& visit);

// Runs `body`, and adds the tensor and its part's file to an error that lacks them.
template <class Body>
void in_part(const TensorInfo& tensor, const PartInfo& part, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    const auto& store = part.location.store;
    throw error.in_tensor(tensor.name).in_file(store ? std::string_view(store->path()) : "");
  }
}

}  // namespace zt
