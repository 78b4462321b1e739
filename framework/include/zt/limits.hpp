// Caps on what an input may ask for, the same for every format.
#pragma once

#include <cstdint>
#include <string_view>

#include "zt/export.hpp"

namespace zt {

// None of these lifts a cap of a format's own specification.
struct ZT_API Limits {
  std::uint64_t tensors = 1'000'000;
  std::uint64_t keys = 1'000'000;             // in one map of metadata
  std::uint64_t string_bytes = 64U << 20;     // in one string
  std::uint64_t array_items = 16U << 20;      // in one array
  std::uint64_t metadata_bytes = 256U << 20;  // in one header, index or manifest
  std::uint64_t rank = 64;
  std::uint64_t depth = 32;                   // of nested values; at most 512 takes effect
  std::uint64_t decoded_bytes = 1024U << 20;  // that must be in memory at once, such as a chunk
  // In the scratch files that one input has at once.
  std::uint64_t scratch_bytes = std::uint64_t{16} << 30;
  // In all the tensors of a checkpoint, beyond 64 times the size of its files.
  std::uint64_t expanded_bytes = 1024U << 20;

  // For files that you trust: nothing is capped but the depth, which guards the stack.
  static Limits trusted();
  // Sets a field by its name. InvalidInput, listing the names, if there is none.
  void set(std::string_view name, std::uint64_t value);
};

// A count or a size as a user spells it: 40M and 40MB count in thousands, 40MiB in 1024s.
// InvalidInput if it is none.
ZT_API std::uint64_t parse_size(std::string_view text);

}  // namespace zt
