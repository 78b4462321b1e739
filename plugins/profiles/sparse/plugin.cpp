// The rules of zt.sparse_csr/1 and zt.sparse_coo/1 that their descriptors cannot state.
#include <cstring>

#include "zt/sdk/checked.hpp"
#include "zt/sdk/plugin.hpp"

namespace zt::sparse {
namespace {

using sdk::Part;
using sdk::Tensor;

template <class... Pieces>
[[noreturn]] void refuse(const Pieces&... pieces) {
  sdk::fail(ZT_ERROR_MALFORMED, pieces...);
}

std::uint64_t index_width(const Part& part) { return sdk::dtypes.at(part.dtype).width; }
std::uint64_t index_count(const Part& part) { return part.length / index_width(part); }

// Reads `count` indices of a part in order, through a buffer.
class Indices {
 public:
  Indices(const Part& part, std::uint64_t first, std::uint64_t count)
      : reader_(part.reader.get()),
        width_(index_width(part)),
        offset_(first * width_),
        left_(count * width_) {}

  std::uint64_t next() {
    if (used_ == buffer_.size()) {
      refill();
    }
    std::uint64_t index = 0;
    if (width_ == sizeof(std::uint32_t)) {
      std::memcpy(&index, &buffer_[used_], sizeof(std::uint32_t));
    } else {
      std::memcpy(&index, &buffer_[used_], sizeof(std::uint64_t));
    }
    used_ += width_;
    return index;
  }

 private:
  static constexpr std::uint64_t buffer_bytes = std::uint64_t{1} << 18;

  void refill() {
    buffer_.resize(std::min(left_, buffer_bytes));
    reader_->read(offset_, buffer_);
    offset_ += buffer_.size();
    left_ -= buffer_.size();
    used_ = 0;
  }

  const sdk::Reader* reader_;
  std::uint64_t width_;
  std::uint64_t offset_;
  std::uint64_t left_;
  std::vector<std::byte> buffer_;
  std::size_t used_ = 0;
};

void check_csr(const Tensor& tensor) {
  const Part& indptr = *tensor.find("indptr");
  if (indptr.dtype != tensor.find("indices")->dtype) {
    refuse("the parts 'indptr' and 'indices' must have the same dtype");
  }
  const std::uint64_t rows = tensor.shape[0];
  if (sdk::checked_mul(sdk::checked_add(rows, 1), index_width(indptr)) != indptr.length) {
    refuse("the part 'indptr' has ", indptr.length, " bytes, but must have ", index_width(indptr),
           " for each of ", rows, " rows and one more");
  }
}

void check_row(Indices& columns, std::uint64_t count, std::uint64_t row, std::uint64_t width) {
  for (std::uint64_t least = 0; count != 0; --count) {
    const std::uint64_t column = columns.next();
    if (column >= width) {
      refuse("row ", row, " has the index ", column, ", but there are only ", width, " columns");
    }
    if (column < least) {
      refuse("the indices of row ", row, " must increase, but ", column, " follows ", least - 1);
    }
    least = column + 1;
  }
}

void check_csr_data(const Tensor& tensor) {
  const std::uint64_t rows = tensor.shape[0];
  const std::uint64_t stored = index_count(*tensor.find("indices"));
  Indices pointers(*tensor.find("indptr"), 0, rows + 1);
  Indices columns(*tensor.find("indices"), 0, stored);
  std::uint64_t start = pointers.next();
  if (start != 0) {
    refuse("'indptr' starts at ", start, ", but must start at 0");
  }
  for (std::uint64_t row = 0; row < rows; ++row) {
    const std::uint64_t end = pointers.next();
    if (end < start || end > stored) {
      refuse("'indptr' ends row ", row, " at ", end, ", which is not from ", start, " to ", stored);
    }
    check_row(columns, end - start, row, tensor.shape[1]);
    start = end;
  }
  if (start != stored) {
    refuse("'indptr' ends at ", start, ", but must end at the ", stored, " values");
  }
}

// Calls `visit` with the row-major position of each coordinate, which must be within the shape.
template <class Visit>
void for_each_cell(const Tensor& tensor, const Visit& visit) {
  const Part& coords = *tensor.find("coords");
  const std::size_t rank = tensor.shape.size();
  const std::uint64_t stored = index_count(coords) / rank;
  std::vector<Indices> axes;
  axes.reserve(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    axes.emplace_back(coords, axis * stored, stored);
  }
  for (std::uint64_t value = 0; value < stored; ++value) {
    std::uint64_t cell = 0;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const std::uint64_t index = axes[axis].next();
      if (index >= tensor.shape[axis]) {
        refuse("value ", value, " has the coordinate ", index, " in dimension ", axis,
               ", whose size is ", tensor.shape[axis]);
      }
      cell = (cell * tensor.shape[axis]) + index;
    }
    visit(cell);
  }
}

[[noreturn]] void refuse_repeated(std::uint64_t cell) {
  refuse("two values have the coordinates of element ", cell, ", in row-major order");
}

// Looks for a repeat among as many of the smallest cells from `low` on as fit in memory. Gives the
// first cell that it left for another pass, if any.
std::optional<std::uint64_t> check_cells_from(const Tensor& tensor, std::uint64_t low) {
  constexpr std::size_t capacity = std::size_t{1} << 21;
  constexpr std::ptrdiff_t kept = capacity / 4 * 3;
  std::optional<std::uint64_t> high;
  std::vector<std::uint64_t> cells;
  for_each_cell(tensor, [&](std::uint64_t cell) {
    if (cell >= low && (!high || cell < *high)) {
      cells.push_back(cell);
    }
    if (cells.size() == capacity) {
      std::nth_element(cells.begin(), cells.begin() + kept, cells.end());
      high = cells[kept];
      cells.resize(kept);
      if (std::ranges::find(cells, *high) != cells.end()) {
        refuse_repeated(*high);
      }
    }
  });
  std::ranges::sort(cells);
  if (const auto repeated = std::ranges::adjacent_find(cells); repeated != cells.end()) {
    refuse_repeated(*repeated);
  }
  return high;
}

// Coordinates in row-major order, as most writers leave them, take one pass.
void check_coo_data(const Tensor& tensor) {
  bool ordered = true;
  std::uint64_t least = 0;
  for_each_cell(tensor, [&](std::uint64_t cell) {
    ordered = ordered && cell >= least;
    least = cell + 1;
  });
  for (std::optional<std::uint64_t> low = 0; !ordered && low;) {
    low = check_cells_from(tensor, *low);
  }
}

void describe(sdk::Plugin& plugin) {
  plugin.add(
      sdk::Layout{.id = "zt.sparse_csr/1", .check = check_csr, .check_data = check_csr_data});
  plugin.add(sdk::Layout{.id = "zt.sparse_coo/1", .check_data = check_coo_data});
}

}  // namespace
}  // namespace zt::sparse

ZT_PLUGIN("sparse", ZT_VERSION, zt::sparse::describe)
