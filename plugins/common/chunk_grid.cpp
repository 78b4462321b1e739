#include "common/chunk_grid.hpp"

#include <algorithm>
#include <cstring>

#include "zt/sdk/checked.hpp"

namespace zt::common {
namespace {

using Read = std::function<void(const Window&)>;

void read_elements(ExtentsView shape, std::uint64_t width, std::uint64_t first,
                   std::span<std::byte> out, const Read& read) {
  std::byte* next = out.data();
  for (const Box& box : row_major_boxes(shape, first, out.size() / width)) {
    read({box, next, row_major_strides(box.shape, width)});
    next += *sdk::element_count(box.shape) * width;
  }
}

// The outermost dimension along which a chunk holds several elements, or the rank if none.
std::size_t first_thick_dimension(ExtentsView shape, ExtentsView chunk_shape) {
  std::size_t d = 0;
  while (d < shape.size() && std::min(shape[d], chunk_shape[d]) <= 1) {
    ++d;
  }
  return d;
}

}  // namespace

void Window::copy_from(const std::byte* array, ExtentsView array_strides,
                       std::uint64_t width) const {
  copy_strided(box.shape, width, array + offset_of(box.start, array_strides), array_strides, data,
               strides);
}

void Window::fill(std::span<const std::byte> element) const {
  const auto like_first = [&](std::byte byte) { return byte == element[0]; };
  if (is_contiguous(box.shape, strides, element.size()) &&
      std::ranges::all_of(element, like_first)) {
    std::fill_n(data, footprint(box.shape, strides, element.size()), element[0]);
  } else {
    copy_from(element.data(), Extents(strides.size()), element.size());
  }
}

std::vector<Box> row_major_boxes(ExtentsView shape, std::uint64_t first, std::uint64_t count) {
  if (shape.empty()) {
    return std::vector<Box>(count);
  }
  const Extents steps = row_major_strides(shape, 1);
  std::vector<Box> boxes;
  while (count > 0) {
    Box box{index_at(first, shape), {shape.begin(), shape.end()}};
    std::size_t d = 0;
    for (; first % steps[d] != 0 || count < steps[d]; ++d) {
      box.shape[d] = 1;
    }
    box.shape[d] = std::min(count / steps[d], shape[d] - box.start[d]);
    first += box.shape[d] * steps[d];
    count -= box.shape[d] * steps[d];
    boxes.push_back(std::move(box));
  }
  return boxes;
}

void read_row_major(ExtentsView shape, std::uint64_t width, std::uint64_t offset,
                    std::span<std::byte> out, const Read& read) {
  while (!out.empty()) {
    const std::uint64_t skip = offset % width;
    std::uint64_t taken = out.size() - (out.size() % width);
    if (skip == 0 && taken != 0) {
      read_elements(shape, width, offset / width, out.first(taken), read);
    } else {
      std::vector<std::byte> element(width);
      read_elements(shape, width, offset / width, element, read);
      taken = std::min<std::uint64_t>(width - skip, out.size());
      std::memcpy(out.data(), element.data() + skip, taken);
    }
    offset += taken;
    out = out.subspan(taken);
  }
}

void for_each_chunk(const Window& wanted, ExtentsView chunk_shape,
                    const std::function<void(const Extents&, const Window&)>& visit) {
  const std::size_t rank = chunk_shape.size();
  const Box& box = wanted.box;
  Extents counts(rank);
  for (std::size_t d = 0; d < rank; ++d) {
    const std::uint64_t last = box.start[d] + box.shape[d] - 1;
    counts[d] = (last / chunk_shape[d]) - (box.start[d] / chunk_shape[d]) + 1;
  }
  Window window = wanted;
  Extents index(rank);
  Extents step(rank);
  do {
    window.data = wanted.data;
    for (std::size_t d = 0; d < rank; ++d) {
      index[d] = (box.start[d] / chunk_shape[d]) + step[d];
      const std::uint64_t begin = std::max(box.start[d], index[d] * chunk_shape[d]);
      const std::uint64_t done = begin - box.start[d];
      window.box.start[d] = begin % chunk_shape[d];
      window.box.shape[d] = std::min(chunk_shape[d] - window.box.start[d], box.shape[d] - done);
      window.data += done * wanted.strides[d];
    }
    visit(index, window);
  } while (next_index(step, counts));
}

Extents chunk_counts(ExtentsView shape, ExtentsView chunk_shape) {
  Extents counts(shape.size());
  std::ranges::transform(shape, chunk_shape, counts.begin(), sdk::ceil_div);
  return counts;
}

bool chunks_are_runs(ExtentsView shape, ExtentsView chunk_shape) {
  const std::size_t inner = first_thick_dimension(shape, chunk_shape) + 1;
  return inner >= shape.size() ||
         std::ranges::equal(shape.subspan(inner), chunk_shape.subspan(inner));
}

std::uint64_t chunk_granule(ExtentsView shape, ExtentsView chunk_shape, std::uint64_t width) {
  const std::size_t d = first_thick_dimension(shape, chunk_shape);
  if (d == shape.size()) {
    return width;
  }
  return std::min(shape[d], chunk_shape[d]) * row_major_strides(shape, width)[d];
}

}  // namespace zt::common
