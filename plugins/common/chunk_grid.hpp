// Serving a row-major byte range of an array that is stored some other way, such as in chunks.
//
//   read_row_major(shape, width, offset, out, [&](const Window& wanted) {
//     for_each_chunk(wanted, chunk_shape, [&](const Extents& index, const Window& window) {
//       window.copy_from(decoded_chunk(index), chunk_strides, width);
//     });
//   });
//
// The caller has checked that the sizes of the array and of a chunk do not overflow, and that no
// dimension of a chunk is 0.
#pragma once

#include <functional>

#include "common/strided.hpp"

namespace zt::common {

// A block of an array's elements. It is never empty.
struct Box {
  Extents start;
  Extents shape;
};

// A box, and the memory where its elements are to go.
struct Window {
  Box box;
  std::byte* data = nullptr;  // of the box's first element
  Extents strides;

  // `array` is the first element of the array that the box lies in.
  void copy_from(const std::byte* array, ExtentsView array_strides, std::uint64_t width) const;
  void fill(std::span<const std::byte> element) const;
};

// Cuts `count` elements, from number `first` in row-major order, into at most 2 * rank boxes, each
// of which is itself one run of that order.
std::vector<Box> row_major_boxes(ExtentsView shape, std::uint64_t first, std::uint64_t count);

// Fills `out` with the bytes from `offset` on, by asking `read` to fill windows. The range is
// within the array, and may start and end inside an element.
void read_row_major(ExtentsView shape, std::uint64_t width, std::uint64_t offset,
                    std::span<std::byte> out, const std::function<void(const Window&)>& read);

// The same for an array that is cheap to read only in whole tiles. Each is asked for once, and a
// large `out` is written in long runs however narrow they are, since it may be a mapped file.
void read_row_major(ExtentsView shape, ExtentsView tile_shape, std::uint64_t width,
                    std::uint64_t offset, std::span<std::byte> out,
                    const std::function<void(const Window&)>& read);

// Calls visit(index, window) for each chunk that `wanted` meets, in row-major order. The box of
// that window counts from the chunk's own first element.
void for_each_chunk(const Window& wanted, ExtentsView chunk_shape,
                    const std::function<void(const Extents&, const Window&)>& visit);

// The number of chunks along each dimension, edge chunks included.
Extents chunk_counts(ExtentsView shape, ExtentsView chunk_shape);
// Whether each chunk holds one run of the row-major order, followed by padding at most.
bool chunks_are_runs(ExtentsView shape, ExtentsView chunk_shape);
// For zt_reader.granule: reading spans of this many bytes decodes each chunk once, or twice where
// edge chunks put the grid out of step with the spans.
std::uint64_t chunk_granule(ExtentsView shape, ExtentsView chunk_shape, std::uint64_t width);

}  // namespace zt::common
