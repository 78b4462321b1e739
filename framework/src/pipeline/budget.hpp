// The memory that all workers share, and how many of them it has room for.
#pragma once

#include "zt/context.hpp"

namespace zt {

// The most decoded bytes of one part that a worker holds. A larger granule goes to a scratch file.
inline constexpr std::uint64_t largest_granule = 16U << 20;

// What a worker holds while it reads the tensor in ranges that are not whole granules: one granule,
// both stored and decoded, and the same for all that it is made from.
std::uint64_t reading_bytes(const TensorInfo& tensor);

// From 1 to thread_count().
unsigned affordable_workers(const Context& context, std::uint64_t bytes_each);

}  // namespace zt
