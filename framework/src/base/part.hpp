// Reading a part, wherever its bytes come from.
#pragma once

#include "zt/catalog.hpp"
#include "zt/error.hpp"

namespace zt {

// Null if the tensor has no such part.
const PartInfo* find_part(const TensorInfo& tensor, std::string_view name);

// Unsupported, with the reason, if the tensor is unreadable.
void require_readable(const TensorInfo& tensor);

// Fills `out` with decoded bytes of one of the tensor's parts. InvalidInput past the end. Errors
// name the tensor, and the file of a located part.
void read_part(const TensorInfo& tensor, const PartInfo& part, std::uint64_t offset,
               MutableByteSpan out);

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
