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
std::size_t first_multi_element_dimension(ExtentsView shape, ExtentsView chunk_shape) {
  std::size_t d = 0;
  while (d < shape.size() && std::min(shape[d], chunk_shape[d]) <= 1) {
    ++d;
  }
  return d;
}

// A tile that is larger is wide enough to be written in place, and so is a window that is smaller.
constexpr std::uint64_t largest_tile = 16U << 20;
constexpr std::uint64_t band_length = 4U << 20;

// Fills a contiguous window that lies within one layer of tiles along the dimension `d`. Cut along
// `d` into bands, it is written twice: first each band gets its share of one tile after another,
// and then each band is put in order.
//
//   tiles      shares     in order
//   a b c      a a b      a b c      band 0
//   a b c      b c c      a b c
//   a b c      a a b      a b c      band 1
//   a b c      b c c      a b c
void read_layer(const Window& layer, std::size_t d, ExtentsView tile_shape, std::uint64_t width,
                const Read& read) {
  const std::uint64_t rows = layer.box.shape[d];
  const std::uint64_t row_length = layer.strides[d];
  const std::uint64_t band_rows = band_length / row_length;
  std::vector<std::byte> buffer;
  std::uint64_t done = 0;  // of each row
  for_each_chunk(layer, tile_shape, [&](const Extents& index, Window tile) {
    for (std::size_t i = 0; i < index.size(); ++i) {
      tile.box.start[i] += index[i] * tile_shape[i];
    }
    tile.strides = row_major_strides(tile.box.shape, width);
    const std::uint64_t share = tile.strides[d];
    buffer.resize(rows * share);
    tile.data = buffer.data();
    read(tile);
    for (std::uint64_t row = 0; row < rows; row += band_rows) {
      const std::uint64_t count = std::min(band_rows, rows - row);
      std::memcpy(layer.data + (row * row_length) + (count * done), &buffer[row * share],
                  count * share);
    }
    done += share;
  });
  for (std::uint64_t row = 0; row < rows; row += band_rows) {
    Window band = layer;
    band.box.shape[d] = std::min(band_rows, rows - row);
    band.data += row * row_length;
    buffer.assign(band.data, band.data + (band.box.shape[d] * row_length));
    const std::byte* next = buffer.data();
    for_each_chunk(band, tile_shape, [&](const Extents&, const Window& share) {
      const Extents packed = row_major_strides(share.box.shape, width);
      copy_strided(share.box.shape, width, next, packed, share.data, share.strides);
      next += share.box.shape[d] * packed[d];
    });
  }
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

void read_row_major(ExtentsView shape, ExtentsView tile_shape, std::uint64_t width,
                    std::uint64_t offset, std::span<std::byte> out, const Read& read) {
  Extents layer_shape(tile_shape.size());
  std::ranges::transform(shape, tile_shape, layer_shape.begin(), std::ranges::min);
  const std::size_t d = first_multi_element_dimension(shape, tile_shape);
  if (std::min<std::uint64_t>(out.size(), chunk_granule(shape, tile_shape, width)) <=
          largest_tile ||
      *sdk::element_count(layer_shape) * width > largest_tile ||
      row_major_strides(shape, width)[d] > band_length) {
    read_row_major(shape, width, offset, out, read);
    return;
  }
  std::ranges::copy(shape.subspan(d + 1), layer_shape.begin() + static_cast<std::ptrdiff_t>(d) + 1);
  read_row_major(shape, width, offset, out, [&](const Window& wanted) {
    for_each_chunk(wanted, layer_shape, [&](const Extents& index, Window layer) {
      for (std::size_t i = 0; i <= d; ++i) {
        layer.box.start[i] += index[i] * layer_shape[i];
      }
      read_layer(layer, d, tile_shape, width, read);
    });
  });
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
  const std::size_t inner = first_multi_element_dimension(shape, chunk_shape) + 1;
  return inner >= shape.size() ||
         std::ranges::equal(shape.subspan(inner), chunk_shape.subspan(inner));
}

std::uint64_t chunk_granule(ExtentsView shape, ExtentsView chunk_shape, std::uint64_t width) {
  const std::size_t d = first_multi_element_dimension(shape, chunk_shape);
  if (d == shape.size()) {
    return width;
  }
  return std::min(shape[d], chunk_shape[d]) * row_major_strides(shape, width)[d];
}

}  // namespace zt::common
