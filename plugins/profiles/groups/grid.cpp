#include "groups/grid.hpp"

#include <numeric>

#include "groups/kernels.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::groups {
namespace {

// The scales and zero points of the groups from `start` to `end`.
struct Window {
  Window(const Numbers& read_scales, const Numbers& read_zeros, std::uint64_t first_group,
         std::uint64_t end)
      : start(first_group), scales(end - start), zeros(end - start) {
    read_scales(start, scales);
    read_zeros(start, zeros);
  }

  void apply(std::span<float> values, std::size_t size, std::uint64_t group) const {
    apply_scales(values, size, &scales[group - start], &zeros[group - start]);
  }

  std::uint64_t start;
  std::vector<float> scales;
  std::vector<float> zeros;
};

// Each group is a run of elements, of which the range may hold only a piece at either end.
void scale_runs(std::uint64_t size, const Numbers& scales, const Numbers& zeros,
                std::uint64_t first, std::span<float> values) {
  const Window window(scales, zeros, first / size, sdk::ceil_div(first + values.size(), size));
  while (!values.empty()) {
    const std::size_t piece = std::min<std::uint64_t>(size - (first % size), values.size());
    const std::size_t count = piece == size ? values.size() / size * size : piece;
    window.apply(values.first(count), piece, first / size);
    first += count;
    values = values.subspan(count);
  }
}

// Each row of `inner` elements has a row of scales.
void scale_rows(const Grid& grid, const Numbers& scales, const Numbers& zeros, std::uint64_t first,
                std::span<float> values) {
  const auto row_of = [&](std::uint64_t element) {
    return element / grid.inner / grid.size * grid.inner;
  };
  // Whole rows of scales are read at once only where that is bounded by the range.
  std::optional<Window> all;
  if (grid.inner <= values.size()) {
    all.emplace(scales, zeros, row_of(first), row_of(first + values.size() - 1) + grid.inner);
  }
  while (!values.empty()) {
    const std::uint64_t column = first % grid.inner;
    const std::uint64_t group = row_of(first) + column;
    const std::size_t count = std::min<std::uint64_t>(grid.inner - column, values.size());
    if (all) {
      all->apply(values.first(count), 1, group);
    } else {
      Window(scales, zeros, group, group + count).apply(values.first(count), 1, group);
    }
    first += count;
    values = values.subspan(count);
  }
}

}  // namespace

Grid Grid::of(const sdk::Tensor& tensor, std::string_view size_key) {
  const sdk::Value stated = tensor.attributes["axis"];
  const std::size_t axis = stated.is_null() ? tensor.shape.size() - 1 : stated.as_unsigned();
  // With a size of 0, the profile's equations give every element a scale of its own.
  return {.size = std::max<std::uint64_t>(tensor.attributes[size_key].as_unsigned(), 1),
          .inner = sdk::element_count(std::span(tensor.shape).subspan(axis + 1)).value_or(0)};
}

void scale_range(const Grid& grid, const Numbers& scales, const Numbers& zeros, std::uint64_t first,
                 std::span<float> values) {
  if (grid.inner == 1) {
    scale_runs(grid.size, scales, zeros, first, values);
  } else {
    scale_rows(grid, scales, zeros, first, values);
  }
}

Numbers constant(float number) {
  return
      [number](std::uint64_t /*first*/, std::span<float> out) { std::ranges::fill(out, number); };
}

std::uint64_t slab_of(const sdk::Tensor& tensor, std::uint64_t size, std::uint64_t per_word) {
  if (tensor.shape.back() % size != 0) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "its rows of ", tensor.shape.back(),
              " elements are no whole number of groups of ", size);
  }
  const std::uint64_t count = sdk::element_count(tensor.shape).value_or(0);
  if (count % per_word != 0) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "its ", count, " codes do not fill whole bytes");
  }
  return std::lcm(size, per_word);
}

}  // namespace zt::groups
