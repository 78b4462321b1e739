// Room on the disk for decoded bytes that are too many for memory.
#pragma once

#include "store/descriptor.hpp"
#include "zt/store.hpp"

namespace zt {

// An unnamed file in scratch_folder(), filled by one read of `length` bytes from `offset`.
FileDescriptor read_to_scratch(const Reader& reader, std::uint64_t offset, std::uint64_t length);

}  // namespace zt
