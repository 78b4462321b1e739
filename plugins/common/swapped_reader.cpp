#include "common/swapped_reader.hpp"

#include <algorithm>
#include <cstring>

namespace zt::common {
namespace {

constexpr std::uint64_t usual_tile = 256U << 10;
// Each worker may be at a small matrix of its own, with its scales and zero points.
constexpr std::size_t cache_tiles = 128;

// `in` has `rows` by `columns` runs. With the run's size as a constant, a copy is one instruction.
template <class Size>
void transpose(const std::byte* in, std::uint64_t rows, std::uint64_t columns, Size run,
               std::byte* out, std::uint64_t out_rows) {
  for (std::uint64_t column = 0; column < columns; ++column) {
    for (std::uint64_t row = 0; row < rows; ++row) {
      std::memcpy(out + (((column * out_rows) + row) * run),
                  in + (((row * columns) + column) * run), run);
    }
  }
}

}  // namespace

std::shared_ptr<TileCache::Tile> TileCache::find_or_add(const void* owner, std::uint64_t start,
                                                        std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  std::uint64_t total = size;
  for (auto tile = tiles_.begin(); tile != tiles_.end(); ++tile) {
    if ((*tile)->owner == owner && (*tile)->start == start) {
      std::rotate(tiles_.begin(), tile, std::next(tile));
      return tiles_.front();
    }
    total += (*tile)->size;
  }
  while (!tiles_.empty() && (total > capacity_ || tiles_.size() >= cache_tiles)) {
    total -= tiles_.back()->size;
    tiles_.pop_back();
  }
  const auto& tile = tiles_.emplace_front(std::make_shared<Tile>());
  tile->owner = owner;
  tile->start = start;
  tile->size = size;
  return tile;
}

void TileCache::forget(const void* owner) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(tiles_, [&](const auto& tile) { return tile->owner == owner; });
}

SwappedReader::SwappedReader(sdk::TensorHandle input, std::uint64_t a, std::uint64_t b,
                             std::uint64_t run, std::shared_ptr<TileCache> cache)
    : input_(std::move(input)),
      a_(a),
      b_(b),
      run_(run),
      group_bytes_(a * b * run),
      tile_bytes_(group_bytes_ <= cache->largest_tile()
                      ? std::max<std::uint64_t>(usual_tile / group_bytes_, 1) * group_bytes_
                      : std::max<std::uint64_t>(cache->largest_tile() / (a * run), 1) * a * run),
      cache_(std::move(cache)) {}

void SwappedReader::fill(std::uint64_t start, sdk::MutableBytes tile) const {
  const sdk::Reader& reader = *input_->parts[0].reader;
  const std::uint64_t first_column = start % group_bytes_ / (a_ * run_);
  const std::uint64_t columns = std::min(b_, tile.size() / (a_ * run_));
  const std::uint64_t row_bytes = columns * run_;
  // So many of the input's rows stay in the processor's cache while they are spread over the tile.
  const std::uint64_t band = std::min(a_, std::max<std::uint64_t>(usual_tile / 4 / row_bytes, 1));
  std::vector<std::byte> rows(band * row_bytes);
  for (std::uint64_t done = 0; done < tile.size(); done += a_ * row_bytes) {
    const std::uint64_t group = (start + done) / group_bytes_ * group_bytes_;
    for (std::uint64_t row = 0; row < a_; row += band) {
      const std::uint64_t count = std::min(band, a_ - row);
      const std::uint64_t at_once = columns == b_ ? count : 1;
      for (std::uint64_t i = 0; i < count; i += at_once) {
        reader.read(group + ((((row + i) * b_) + first_column) * run_),
                    std::span(rows).subspan(i * row_bytes, at_once * row_bytes));
      }
      std::byte* out = &tile[done + (row * run_)];
      if (run_ == 1) {
        transpose(rows.data(), count, columns, std::integral_constant<std::size_t, 1>(), out, a_);
      } else if (run_ == 2) {
        transpose(rows.data(), count, columns, std::integral_constant<std::size_t, 2>(), out, a_);
      } else if (run_ == 4) {
        transpose(rows.data(), count, columns, std::integral_constant<std::size_t, 4>(), out, a_);
      } else {
        transpose(rows.data(), count, columns, run_, out, a_);
      }
    }
  }
}

void SwappedReader::read(std::uint64_t offset, sdk::MutableBytes out) const {
  const std::uint64_t period = std::max(tile_bytes_, group_bytes_);  // no tile crosses a multiple
  while (!out.empty()) {
    const std::uint64_t inside = offset % period / tile_bytes_ * tile_bytes_;
    const std::uint64_t start = (offset / period * period) + inside;
    const std::uint64_t size =
        std::min({tile_bytes_, period - inside, input_->parts[0].length - start});
    const auto tile = cache_->find_or_add(this, start, size);
    if (const std::scoped_lock lock(tile->mutex); tile->bytes.empty()) {
      std::vector<std::byte> bytes(size);
      fill(start, bytes);
      tile->bytes = std::move(bytes);
    }
    const std::size_t count = std::min<std::uint64_t>(out.size(), start + size - offset);
    std::memcpy(out.data(), &tile->bytes[offset - start], count);
    offset += count;
    out = out.subspan(count);
  }
}

}  // namespace zt::common
