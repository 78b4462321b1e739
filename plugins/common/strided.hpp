// Moving the elements of an N-dimensional array between layouts: transposed, strided or repeated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace zt::common {

// One number for each dimension, the outermost first.
using Extents = std::vector<std::uint64_t>;
using ExtentsView = std::span<const std::uint64_t>;

// In this header strides are in bytes, and `width` is the size of an element. The caller has
// checked that the array's size does not overflow.
Extents row_major_strides(ExtentsView shape, std::uint64_t width);
Extents column_major_strides(ExtentsView shape, std::uint64_t width);
// Whether the elements lie side by side in row-major order.
bool is_contiguous(ExtentsView shape, ExtentsView strides, std::uint64_t width);
std::uint64_t offset_of(ExtentsView index, ExtentsView strides);
// From the first element's first byte to the last one's last. The shape must not be empty.
std::uint64_t footprint(ExtentsView shape, ExtentsView strides, std::uint64_t width);

// Steps `index` through `shape` in row-major order. False, with all zeros, after the last.
bool next_index(std::span<std::uint64_t> index, ExtentsView shape);
// The index of the element that is number `position` in row-major order.
Extents index_at(std::uint64_t position, ExtentsView shape);

// Copies every element, at any alignment. A source stride of 0 repeats an element.
void copy_strided(ExtentsView shape, std::uint64_t width, const std::byte* from,
                  ExtentsView from_strides, std::byte* to, ExtentsView to_strides);

// Reverses each run of `width` bytes, which is 1, 2, 4 or 8. Swap a complex number by its halves.
void swap_bytes(std::span<std::byte> bytes, std::size_t width);

}  // namespace zt::common
