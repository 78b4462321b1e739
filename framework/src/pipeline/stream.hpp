// Reads many parts on all threads, in bounded memory, checking them on the way.
#pragma once

#include "zt/context.hpp"

namespace zt {

struct StreamItem {
  const TensorInfo* tensor = nullptr;
  const PartInfo* part = nullptr;
  std::uint64_t piece = 0;  // the length of each piece but the last; 0 lets the pipeline choose
  // Where it will lie in a file. The page cache takes writes fastest in whole, aligned pieces.
  std::uint64_t position = 0;
};

struct Piece {
  std::size_t item = 0;
  std::uint64_t offset = 0;
  ByteSpan bytes{};  // an empty part has one empty piece
  bool last = false;
  unsigned worker = 0;  // below thread_count(); no two calls at once have the same
};

struct StreamPlan {
  std::string_view task = "reading";  // for progress
  bool digests = false;               // compute each part's xxh3
  // Check each part's digest and value rules, and those of the tensors that it is derived from.
  bool checks = true;
  // Gets each piece, in any order and on many threads.
  std::function<void(const Piece&)> work{};
  // Then gets it again on the same thread: one at a time, in the order of items and offsets.
  std::function<void(const Piece&)> deliver{};
  // Parts that those two read by themselves, for which the budget must have room too.
  std::span<const StreamItem> also_read{};
};

// Gives "xxh3:HEX" for each item if the plan asks for digests. A wrong digest is known only at a
// part's end, so publish nothing before this has returned. A layout's data rules are not applied.
std::vector<std::string> stream(const Context& context, std::span<const StreamItem> items,
                                const StreamPlan& plan);

}  // namespace zt
