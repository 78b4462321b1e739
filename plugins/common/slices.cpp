// The slices' edges cut each axis, and so the tensor into a grid. Each cell is within one slice.
#include "common/slices.hpp"

#include <algorithm>
#include <set>

#include "zt/sdk/checked.hpp"

namespace zt::common {
namespace {

constexpr std::size_t no_slice = SIZE_MAX;
// Slices that are not themselves a grid have more cells than this only by design.
constexpr std::uint64_t cells_per_slice = 32;

class Grid {
 public:
  Grid(const Extents& shape, const std::vector<Slice>& slices) : edges_(shape.size()) {
    for (std::size_t d = 0; d < shape.size(); ++d) {
      std::set<std::uint64_t> edges = {0, shape[d]};
      for (const auto& [start, tensor] : slices) {
        edges.insert({start[d], start[d] + tensor.shape[d]});
      }
      edges_[d].assign(edges.begin(), edges.end());
      counts_.push_back(edges.size() - 1);
    }
    const sdk::Checked cells = sdk::element_count(counts_);
    if (!cells || *cells > cells_per_slice * (slices.size() + 8)) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "its ", slices.size(), " slices are too irregular to join");
    }
    steps_ = row_major_strides(counts_, 1);
    owners_.assign(*cells, no_slice);
    for (std::size_t i = 0; i < slices.size(); ++i) {
      for_each_cell({slices[i].start, slices[i].tensor.shape}, [&](std::size_t cell, const Box&) {
        if (std::exchange(owners_[cell], i) != no_slice) {
          sdk::fail(ZT_ERROR_MALFORMED, "its slices overlap, so they are not from one checkpoint");
        }
      });
    }
  }

  bool is_full() const { return std::ranges::count(owners_, no_slice) == 0; }
  std::size_t owner(std::size_t cell) const { return owners_[cell]; }

  // Calls visit(cell, what it has of the box) for each cell that the box meets.
  template <class Visit>
  void for_each_cell(const Box& box, const Visit& visit) const {
    const std::size_t rank = edges_.size();
    Extents first(rank);
    Extents counts(rank);
    for (std::size_t d = 0; d < rank; ++d) {
      first[d] = cell_along(d, box.start[d]);
      counts[d] = cell_along(d, box.start[d] + box.shape[d] - 1) - first[d] + 1;
    }
    Extents index(rank);
    Box shared = box;
    do {
      for (std::size_t d = 0; d < rank; ++d) {
        const std::uint64_t* edge = &edges_[d][first[d] + index[d]];
        shared.start[d] = std::max(edge[0], box.start[d]);
        shared.shape[d] = std::min(edge[1], box.start[d] + box.shape[d]) - shared.start[d];
      }
      visit(offset_of(first, steps_) + offset_of(index, steps_), shared);
    } while (next_index(index, counts));
  }

 private:
  std::uint64_t cell_along(std::size_t d, std::uint64_t position) const {
    return std::ranges::upper_bound(edges_[d], position) - edges_[d].begin() - 1;
  }

  std::vector<Extents> edges_;
  Extents counts_;
  Extents steps_;
  std::vector<std::size_t> owners_;
};

class JoinedReader final : public sdk::Reader {
 public:
  JoinedReader(Extents shape, std::uint64_t width, Grid grid, const std::vector<Slice>& slices)
      : shape_(std::move(shape)), width_(width), grid_(std::move(grid)) {
    for (const auto& [start, tensor] : slices) {
      const sdk::Part& part = tensor.parts[0];
      pieces_.push_back({start, row_major_strides(tensor.shape, width), bytes_of_part(part)});
      granule_ = std::max(granule_, part.reader ? part.reader->granule() : 0);
      sequential_ = sequential_ || (part.reader && part.reader->sequential());
    }
  }

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    read_row_major(shape_, width_, offset, out, [&](const Window& wanted) {
      grid_.for_each_cell(wanted.box, [&](std::size_t cell, const Box& shared) {
        const Piece& piece = pieces_[grid_.owner(cell)];
        Window window{shared, wanted.data, wanted.strides};
        for (std::size_t d = 0; d < shape_.size(); ++d) {
          window.data += (shared.start[d] - wanted.box.start[d]) * wanted.strides[d];
          window.box.start[d] -= piece.start[d];
        }
        gather(piece.bytes, piece.strides, width_, window);
      });
    });
  }
  std::uint64_t granule() const override { return granule_; }
  bool sequential() const override { return sequential_; }

 private:
  struct Piece {
    Extents start;
    Extents strides;
    StoredBytes bytes;
  };

  Extents shape_;
  std::uint64_t width_;
  Grid grid_;
  std::vector<Piece> pieces_;
  std::uint64_t granule_ = 0;
  bool sequential_ = false;
};

void check_slice(const Slice& slice, const sdk::Tensor& first, const Extents& shape) {
  if (slice.tensor.native_type != first.native_type) {
    sdk::fail(ZT_ERROR_MALFORMED, "it has slices of both ", first.native_type, " and ",
              slice.tensor.native_type, ", so they are not from one checkpoint");
  }
  bool fits = slice.start.size() == shape.size() && slice.tensor.shape.size() == shape.size();
  for (std::size_t d = 0; fits && d < shape.size(); ++d) {
    fits = sdk::within(slice.start[d], slice.tensor.shape[d], shape[d]);
  }
  if (!fits) {
    sdk::fail(ZT_ERROR_MALFORMED, "one of its slices lies outside its shape");
  }
}

// 0 unless the slice is dense and readable, in whole bytes for each element.
std::uint64_t width_of(const Slice& slice) {
  const sdk::Tensor& tensor = slice.tensor;
  const std::uint64_t count = sdk::element_count(tensor.shape).value_or(UINT64_MAX);
  return tensor.layout == "dense" && tensor.parts.size() == 1 && tensor.parts[0].length % count == 0
             ? tensor.parts[0].length / count
             : 0;
}

}  // namespace

std::optional<sdk::Tensor> join_slices(const Extents& shape, std::vector<Slice> slices) {
  sdk::Tensor whole = slices.at(0).tensor;
  whole.shape = shape;
  std::set<std::pair<Extents, Extents>> blocks;
  std::erase_if(slices, [&](const Slice& slice) {
    return sdk::element_count(slice.tensor.shape) == 0 ||
           !blocks.emplace(slice.start, slice.tensor.shape).second;
  });
  for (const Slice& slice : slices) {
    check_slice(slice, whole, shape);
  }
  if (slices.empty()) {
    return sdk::element_count(shape) == 0 ? std::optional(whole) : std::nullopt;
  }
  Grid grid(shape, slices);
  if (!grid.is_full()) {
    return std::nullopt;
  }
  if (slices.size() == 1) {
    return std::move(slices[0].tensor);
  }
  const std::uint64_t width = width_of(slices[0]);
  const sdk::Checked length = sdk::checked_mul(sdk::element_count(shape), width);
  if (width == 0 || !length ||
      std::ranges::any_of(slices, [&](const Slice& slice) { return width_of(slice) != width; })) {
    whole.parts.clear();
    whole.unreadable = sdk::concat("its slices of ", whole.native_type, " cannot be joined");
    return whole;
  }
  const sdk::Part& model = slices[0].tensor.parts[0];
  whole.parts = {{.dtype = model.dtype,
                  .type = model.type,
                  .length = *length,
                  .reader = std::make_shared<JoinedReader>(shape, width, std::move(grid), slices)}};
  return whole;
}

}  // namespace zt::common
