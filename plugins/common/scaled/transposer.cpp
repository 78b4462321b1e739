#include "common/scaled/transposer.hpp"

#include <cstring>

namespace zt::scaled {
namespace {

using sdk::TensorHandle;
using Square = std::array<std::uint32_t, 8>;

// It holds a whole expert of gpt-oss, which is transposed twice on its way to llama.cpp.
constexpr std::uint64_t largest_tile = 8U << 20;
constexpr std::uint64_t cache_bytes = 20U << 20;

// Swaps the two off-diagonal quarters of each square of 2 * Side codes.
template <std::size_t Side>
void swap_quarters(Square& words, std::uint32_t low_mask) {
#pragma GCC unroll 8
  for (std::size_t row = 0; row < words.size(); ++row) {
    if ((row & Side) == 0) {
      const std::uint32_t changes = ((words[row] >> (4 * Side)) ^ words[row + Side]) & low_mask;
      words[row] ^= changes << (4 * Side);
      words[row + Side] ^= changes;
    }
  }
}

// In place: words that each hold a code of eight rows become those rows.
void spread_rows(sdk::MutableBytes bytes, const Transposer::Order& order,
                 std::vector<Square>& squares) {
  squares.resize(bytes.size() / sizeof(Square));
  std::memcpy(squares.data(), bytes.data(), bytes.size());
  std::byte* out = bytes.data();
  for (Square& words : squares) {
    swap_quarters<4>(words, 0x0000ffff);
    swap_quarters<2>(words, 0x00ff00ff);
    swap_quarters<1>(words, 0x0f0f0f0f);
  }
  for (const std::uint8_t place : order) {
    for (const Square& words : squares) {
      std::memcpy(out, &words[place], sizeof(words[0]));
      out += sizeof(words[0]);
    }
  }
}

}  // namespace

Transposer::Transposer(const sdk::Job& job)
    : job_(job), cache_(std::make_shared<common::TileCache>(largest_tile, cache_bytes)) {}

TensorHandle Transposer::items(const TensorHandle& tensor, std::uint64_t rows,
                               std::uint64_t columns) const {
  const sdk::Part& part = tensor->parts.at(0);
  const auto reader = std::make_shared<common::SwappedReader>(
      tensor, rows, columns, sdk::dtypes.at(part.dtype).width, cache_);
  return computed_bytes(job_, tensor, part.length, 1,
                        std::bind_front(&common::SwappedReader::read, reader));
}

TensorHandle Transposer::nibbles(const TensorHandle& tensor, std::uint64_t rows,
                                 std::uint64_t columns, const Order& order) const {
  const auto reader = std::make_shared<common::SwappedReader>(tensor, rows, columns / 8, 4, cache_);
  const std::uint64_t slab = 4 * rows;
  return computed_bytes(job_, tensor, tensor->parts.at(0).length, slab,
                        [=](std::uint64_t offset, sdk::MutableBytes out) {
                          reader->read(offset, out);
                          std::vector<Square> squares;
                          for (std::size_t at = 0; at < out.size(); at += slab) {
                            spread_rows(out.subspan(at, slab), order, squares);
                          }
                        });
}

TensorHandle Transposer::mxfp4(const TensorHandle& tensor) const {
  const Format format(*tensor);
  const auto bytes_of = [&](const char* part) {
    return take_part(job_, {tensor, part}, tensor->name, {tensor->find(part)->length}, "u8");
  };
  Shape shape = tensor->shape;
  std::iter_swap(shape.rbegin(), shape.rbegin() + 1);
  const Blocks blocks{.bits = 4, .rows = format.blocks.columns, .columns = format.blocks.rows};
  const std::uint64_t bands = sdk::ceil_div(format.rows, format.blocks.rows);
  return join_parts(job_,
                    {.name = tensor->name,
                     .shape = shape,
                     .layout = scaled_layout,
                     .attributes = blocks.attributes(),
                     .origin = tensor->origin},
                    {{"data", nibbles(bytes_of("data"), format.rows, format.columns), "f4_e2m1"},
                     {"scales", items(bytes_of("scales"), bands, format.groups()), "f8_e8m0"}});
}

}  // namespace zt::scaled
