#include "icechunk/mapping/chunking.hpp"

#include <array>
#include <bit>

#include "common/chunk_grid.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::icechunk {
namespace {

// How many of a dimension's `length` steps a chunk takes, where `most` would fit.
std::uint64_t choose_steps(std::uint64_t length, std::uint64_t most, bool allows_padding) {
  const std::uint64_t fewest_chunks = sdk::ceil_div(length, most);
  for (std::uint64_t chunks = fewest_chunks; chunks <= 4 * fewest_chunks; ++chunks) {
    if (length % chunks == 0) {
      return length / chunks;
    }
  }
  std::uint64_t chunks = fewest_chunks;
  while (!allows_padding && length % chunks != 0) {
    --chunks;
  }
  return sdk::ceil_div(length, chunks);
}

}  // namespace

Chunking::Chunking(common::ExtentsView shape, std::uint64_t width, std::uint64_t target,
                   bool allows_padding)
    : chunk_shape_(shape.size(), 1), chunk_length_(width), plane_length_(width) {
  const bool is_empty = sdk::element_count(shape) == 0U;
  for (std::size_t d = shape.size(); d-- > 0;) {
    if (is_empty) {
      chunk_shape_[d] = std::max<std::uint64_t>(shape[d], 1);
    } else if (chunk_length_ == plane_length_) {
      const std::uint64_t most = std::max<std::uint64_t>(target / chunk_length_, 1);
      chunk_shape_[d] = choose_steps(shape[d], most, allows_padding);
      plane_length_ *= shape[d];
      chunk_length_ *= chunk_shape_[d];
    }
  }
  grid_ = common::chunk_counts(shape, chunk_shape_);
  count_ = *sdk::element_count(grid_);
}

Chunking Chunking::of_file(std::uint64_t length, std::uint64_t target) {
  constexpr std::uint64_t least = 128U << 10;
  const std::uint64_t step = std::min(target, std::max(std::bit_floor(length / 8), least));
  Chunking chunking(std::array{length}, 1, step, true);
  if (length > step) {
    chunking.chunk_shape_[0] = chunking.chunk_length_ = step;
    chunking.grid_[0] = chunking.count_ = sdk::ceil_div(length, step);
  }
  return chunking;
}

ByteRange Chunking::range(std::uint64_t number) const {
  const std::uint64_t per_plane = sdk::ceil_div(plane_length_, chunk_length_);
  const std::uint64_t within = number % per_plane * chunk_length_;
  return {(number / per_plane * plane_length_) + within,
          std::min(chunk_length_, plane_length_ - within)};
}

std::uint64_t Chunking::count_before(std::uint64_t offset) const {
  return (offset / plane_length_ * sdk::ceil_div(plane_length_, chunk_length_)) +
         sdk::ceil_div(offset % plane_length_, chunk_length_);
}

}  // namespace zt::icechunk
