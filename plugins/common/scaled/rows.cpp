#include "common/scaled/rows.hpp"

namespace zt::scaled {
namespace {

using Visit = std::function<void(const RowPiece&)>;

// Whole rows of one matrix, or some columns of one row.
struct Rectangle {
  std::uint64_t row;
  std::uint64_t rows;
  std::uint64_t column;
  std::uint64_t columns;
};

// The scales, zero points and biases of consecutive blocks.
struct BlockNumbers {
  BlockNumbers() = default;
  BlockNumbers(const sdk::Tensor& tensor, const Format& format, std::uint64_t first,
               std::size_t count)
      : scales(read_numbers(*tensor.find("scales"), first, count)) {
    const sdk::Part* stored = tensor.find("zeros");
    zeros = stored != nullptr ? read_numbers(*stored, first, count)
                              : std::vector(count, static_cast<float>(format.blocks.zero_point));
    if (const sdk::Part* part = tensor.find("biases")) {
      biases = read_numbers(*part, first, count);
    }
    apply(tensor.find("multiplier"), std::multiplies<>());
    apply(tensor.find("divisor"), std::divides<>());
  }

  template <class Operation>
  void apply(const sdk::Part* part, const Operation& operation) {
    if (part != nullptr) {
      const float operand = read_numbers(*part, 0, 1)[0];
      std::ranges::for_each(scales, [&](float& scale) { scale = operation(scale, operand); });
    }
  }

  // Makes these the numbers of each column, from those of the blocks from `first`.
  void gather(const BlockNumbers& blocks, std::size_t first, std::span<const std::int32_t> groups) {
    for (const auto array : {&BlockNumbers::scales, &BlockNumbers::zeros, &BlockNumbers::biases}) {
      const std::vector<float>& from = blocks.*array;
      (this->*array).resize(from.empty() ? 0 : groups.size());
      std::ranges::transform(groups.first((this->*array).size()), (this->*array).begin(),
                             [&](std::size_t group) { return from.at(first + group); });
    }
  }

  RowPiece piece(std::size_t first) const {
    return {.codes = {},
            .scales = &scales[first],
            .zeros = &zeros[first],
            .biases = biases.empty() ? nullptr : &biases[first]};
  }

  std::vector<float> scales;
  std::vector<float> zeros;
  std::vector<float> biases;
};

// Eight codes start on a byte, whatever their width.
class Codes {
 public:
  Codes(const sdk::Tensor& tensor, const Format& format, const Rectangle& area)
      : bits_(format.blocks.bits),
        row_bytes_(format.row_bytes()),
        skipped_(area.column % 8),
        count_(area.columns),
        unpacked_(bits_ == 8 ? 0 : sdk::ceil_div(skipped_ + count_, 8) * 8) {
    constexpr std::size_t overread = 16;
    const std::uint64_t start = area.column / 8 * bits_;
    const std::size_t length =
        ((area.rows - 1) * row_bytes_) + sdk::ceil_div((skipped_ + count_) * bits_, 8);
    stream_.resize(length + overread);
    tensor.find("data")->reader->read((area.row * row_bytes_) + start,
                                      std::as_writable_bytes(std::span(stream_).first(length)));
  }

  // It lasts until the next call.
  std::span<const std::uint8_t> row(std::size_t index) {
    const std::uint8_t* stream = &stream_[index * row_bytes_];
    kernels().unpack(stream, {bits_}, unpacked_);
    return {(bits_ == 8 ? stream : unpacked_.data()) + skipped_, count_};
  }

 private:
  std::uint32_t bits_;
  std::uint64_t row_bytes_;
  std::size_t skipped_;
  std::size_t count_;
  std::vector<std::uint8_t> unpacked_;
  std::vector<std::uint8_t> stream_;
};

void visit_rectangle(const sdk::Tensor& tensor, const Format& format, const Rectangle& area,
                     const Visit& visit) {
  std::vector<std::int32_t> groups;
  std::uint64_t first_group = area.column / format.blocks.columns;
  std::uint64_t end_group = sdk::ceil_div(area.column + area.columns, format.blocks.columns);
  if (const sdk::Part* index = tensor.find("groups")) {
    groups = read_items<std::int32_t>(
        *index, (area.row / format.rows * format.columns) + area.column, area.columns);
    first_group = 0;
    end_group = format.groups();
  }
  const std::uint64_t first_band = format.band_of(area.row);
  const auto offset_of = [&](std::uint64_t row) {
    return (format.band_of(area.row + row) - first_band) * format.groups();
  };
  const BlockNumbers numbers(tensor, format, (first_band * format.groups()) + first_group,
                             offset_of(area.rows - 1) + end_group - first_group);
  Codes codes(tensor, format, area);
  BlockNumbers by_column;
  for (std::uint64_t row = 0; row < area.rows; ++row) {
    RowPiece piece = numbers.piece(offset_of(row));
    piece.block = format.blocks.columns;
    piece.skipped = area.column % format.blocks.columns;
    if (!groups.empty()) {
      by_column.gather(numbers, offset_of(row), groups);
      piece = by_column.piece(0);
    }
    piece.codes = codes.row(row);
    visit(piece);
  }
}

}  // namespace

void for_each_row(const sdk::Tensor& tensor, std::uint64_t first, std::size_t count,
                  const Visit& visit) {
  const Format format(tensor);
  while (count != 0) {
    Rectangle area{first / format.columns, 1, first % format.columns, 0};
    area.columns = std::min<std::uint64_t>(format.columns - area.column, count);
    if (area.columns == format.columns) {
      area.rows = std::min(count / format.columns, format.rows - (area.row % format.rows));
    }
    visit_rectangle(tensor, format, area, visit);
    first += area.rows * area.columns;
    count -= area.rows * area.columns;
  }
}

}  // namespace zt::scaled
