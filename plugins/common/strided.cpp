#include "common/strided.hpp"

#include <algorithm>
#include <cstring>

namespace zt::common {
namespace {

struct Axis {
  std::uint64_t length = 1;
  std::uint64_t from = 0;
  std::uint64_t to = 0;
};

// Drops the axes of length 1, and joins neighbours that both sides walk as one.
std::vector<Axis> simplify(ExtentsView shape, ExtentsView from, ExtentsView to) {
  std::vector<Axis> axes;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) {
      continue;
    }
    if (!axes.empty() && axes.back().from == from[d] * shape[d] &&
        axes.back().to == to[d] * shape[d]) {
      axes.back() = {axes.back().length * shape[d], from[d], to[d]};
    } else {
      axes.push_back({shape[d], from[d], to[d]});
    }
  }
  return axes;
}

// Removes the axis along which one side moves least.
Axis take_finest(std::vector<Axis>& axes, std::uint64_t Axis::* side) {
  if (axes.empty()) {
    return {};
  }
  const auto finest = std::ranges::min_element(axes, {}, side);
  const Axis axis = *finest;
  axes.erase(finest);
  return axis;
}

// Works in tiles, so that a transposition uses each cache line that it loads. A `Width` that is
// not 0 turns each copy into one move.
template <std::size_t Width>
void copy_plane(Axis rows, Axis columns, std::size_t width, const std::byte* from, std::byte* to) {
  constexpr std::uint64_t tile = 32;
  for (std::uint64_t top = 0; top < rows.length; top += tile) {
    for (std::uint64_t left = 0; left < columns.length; left += tile) {
      const std::uint64_t bottom = std::min(top + tile, rows.length);
      const std::uint64_t right = std::min(left + tile, columns.length);
      for (std::uint64_t r = top; r < bottom; ++r) {
        for (std::uint64_t c = left; c < right; ++c) {
          std::memcpy(to + (r * rows.to) + (c * columns.to),
                      from + (r * rows.from) + (c * columns.from), Width != 0 ? Width : width);
        }
      }
    }
  }
}

auto* plane_copier(std::uint64_t width) {
  switch (width) {
    case 1:
      return copy_plane<1>;
    case 2:
      return copy_plane<2>;
    case 4:
      return copy_plane<4>;
    case 8:
      return copy_plane<8>;
    default:
      return copy_plane<0>;
  }
}

template <class Word, class Swap>
void swap_words(std::span<std::byte> bytes, Swap swap) {
  for (std::size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, bytes.data() + at, sizeof word);
    word = swap(word);
    std::memcpy(bytes.data() + at, &word, sizeof word);
  }
}

}  // namespace

Extents row_major_strides(ExtentsView shape, std::uint64_t width) {
  Extents strides(shape.size());
  for (std::size_t d = shape.size(); d-- > 0;) {
    strides[d] = width;
    width *= shape[d];
  }
  return strides;
}

Extents column_major_strides(ExtentsView shape, std::uint64_t width) {
  const Extents strides = row_major_strides(Extents(shape.rbegin(), shape.rend()), width);
  return {strides.rbegin(), strides.rend()};
}

bool is_contiguous(ExtentsView shape, ExtentsView strides, std::uint64_t width) {
  for (std::size_t d = shape.size(); d-- > 0;) {
    if (shape[d] != 1 && strides[d] != width) {
      return false;
    }
    width *= shape[d];
  }
  return true;
}

std::uint64_t offset_of(ExtentsView index, ExtentsView strides) {
  std::uint64_t offset = 0;
  for (std::size_t d = 0; d < index.size(); ++d) {
    offset += index[d] * strides[d];
  }
  return offset;
}

std::uint64_t footprint(ExtentsView shape, ExtentsView strides, std::uint64_t width) {
  for (std::size_t d = 0; d < shape.size(); ++d) {
    width += (shape[d] - 1) * strides[d];
  }
  return width;
}

bool next_index(std::span<std::uint64_t> index, ExtentsView shape) {
  for (std::size_t d = index.size(); d-- > 0;) {
    if (++index[d] < shape[d]) {
      return true;
    }
    index[d] = 0;
  }
  return false;
}

Extents index_at(std::uint64_t position, ExtentsView shape) {
  Extents index(shape.size());
  for (std::size_t d = shape.size(); d-- > 0;) {
    index[d] = position % shape[d];
    position /= shape[d];
  }
  return index;
}

void copy_strided(ExtentsView shape, std::uint64_t width, const std::byte* from,
                  ExtentsView from_strides, std::byte* to, ExtentsView to_strides) {
  if (std::ranges::count(shape, 0U) != 0) {
    return;
  }
  std::vector<Axis> axes = simplify(shape, from_strides, to_strides);
  if (!axes.empty() && axes.back().from == width && axes.back().to == width) {
    width *= axes.back().length;
    axes.pop_back();
  }
  const Axis columns = take_finest(axes, &Axis::to);
  const Axis rows = take_finest(axes, &Axis::from);

  Extents lengths;
  Extents from_steps;
  Extents to_steps;
  for (const Axis& axis : axes) {
    lengths.push_back(axis.length);
    from_steps.push_back(axis.from);
    to_steps.push_back(axis.to);
  }
  const auto copy = plane_copier(width);
  Extents index(axes.size());
  do {
    copy(rows, columns, width, from + offset_of(index, from_steps),
         to + offset_of(index, to_steps));
  } while (next_index(index, lengths));
}

void swap_bytes(std::span<std::byte> bytes, std::size_t width) {
  if (width == 2) {
    swap_words<std::uint16_t>(bytes, [](std::uint16_t word) { return __builtin_bswap16(word); });
  } else if (width == 4) {
    swap_words<std::uint32_t>(bytes, [](std::uint32_t word) { return __builtin_bswap32(word); });
  } else if (width == 8) {
    swap_words<std::uint64_t>(bytes, [](std::uint64_t word) { return __builtin_bswap64(word); });
  }
}

}  // namespace zt::common
