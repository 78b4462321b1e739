#include "hdf5/dataset_reader.hpp"

#include <isa-l/igzip_lib.h>

#include <algorithm>

#include "zt/sdk/checked.hpp"

namespace zt::hdf5 {
namespace {

constexpr std::size_t chunks_per_request = 1024;
constexpr std::uint64_t deflate_overhead = 1024;

// Its pages are not touched until they are filled.
struct Buffer {
  explicit Buffer(std::uint64_t length)
      : owner(std::make_unique_for_overwrite<std::byte[]>(length)), bytes(owner.get(), length) {}

  std::unique_ptr<std::byte[]> owner;
  sdk::MutableBytes bytes;
};

[[noreturn]] void fail_chunk() {
  sdk::fail(ZT_ERROR_MALFORMED, "one of its chunks is corrupt; download the file again");
}

Buffer inflate(sdk::MutableBytes deflated, std::uint64_t length) {
  Buffer out(length);
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_ZLIB;
  state->next_in = reinterpret_cast<std::uint8_t*>(deflated.data());
  state->avail_in = static_cast<std::uint32_t>(deflated.size());
  state->next_out = reinterpret_cast<std::uint8_t*>(out.bytes.data());
  state->avail_out = static_cast<std::uint32_t>(length);
  if (isal_inflate(state.get()) != ISAL_DECOMP_OK || state->block_state != ISAL_BLOCK_FINISH ||
      state->avail_out != 0) {
    fail_chunk();
  }
  return out;
}

// A constant width lets the compiler interleave whole vectors.
template <std::size_t Width>
void interleave(const std::byte* __restrict planes, std::size_t count, std::byte* __restrict out) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t plane = 0; plane < Width; ++plane) {
      out[(i * Width) + plane] = planes[(plane * count) + i];
    }
  }
}

// The shuffle filter puts every element's first byte first, then every second byte, and so on.
Buffer unshuffle(sdk::Bytes planes, std::uint64_t width) {
  constexpr std::array by_log_width = {interleave<1>, interleave<2>, interleave<4>, interleave<8>,
                                       interleave<16>};
  Buffer out(planes.size());
  const std::size_t count = planes.size() / width;
  by_log_width.at(std::countr_zero(width))(planes.data(), count, out.bytes.data());
  std::ranges::copy(planes.subspan(count * width), out.bytes.data() + (count * width));
  return out;
}

}  // namespace

void DatasetReader::read(std::uint64_t offset, sdk::MutableBytes out) const {
  const common::ElementType& element = dataset_.element;
  const common::Extents& tile =
      dataset_.chunk_shape.empty() ? dataset_.shape : dataset_.chunk_shape;

  common::read_row_major(
      dataset_.shape, tile, element.width(), offset, out, [&](const common::Window& wanted) {
        if (dataset_.chunk_shape.empty()) {
          read_in_helper(Numbers(dataset_.shape.size()), wanted);
        } else {
          read_chunks(wanted);
        }
        if (dataset_.big_endian) {
          common::swap_bytes({wanted.data, common::array_length(wanted.box.shape, element)},
                             element.word());
        }
      });
}

std::uint64_t DatasetReader::granule() const {
  constexpr std::uint64_t enough_rows = 8U << 20;
  if (dataset_.chunk_shape.empty()) {
    return 0;
  }
  const std::uint64_t slab =
      common::chunk_granule(dataset_.shape, dataset_.chunk_shape, dataset_.element.width());
  if (!dataset_.filters.empty()) {
    return slab;
  }
  return common::chunks_are_runs(dataset_.shape, dataset_.chunk_shape)
             ? 0
             : std::min(slab, enough_rows);
}

void DatasetReader::read_chunks(const common::Window& wanted) const {
  LocateChunks chunks{dataset_.address};
  std::vector<common::Window> windows;
  const auto add = [&](const common::Extents& index, const common::Window& window) {
    if (windows.size() == chunks_per_request) {
      read_batch(chunks, windows);
      chunks.origins.clear();
      windows.clear();
    }
    Numbers& origin = chunks.origins.emplace_back(index.size());
    std::ranges::transform(index, dataset_.chunk_shape, origin.begin(), std::multiplies());
    windows.push_back(window);
  };
  common::for_each_chunk(wanted, dataset_.chunk_shape, add);
  read_batch(chunks, windows);
}

void DatasetReader::read_batch(const LocateChunks& chunks,
                               std::span<const common::Window> windows) const {
  std::vector<ChunkLocation> locations(windows.size());
  if (dataset_.decodable) {
    dataset_.helper->call(chunks, std::as_writable_bytes(std::span(locations)));
  }
  for (std::size_t i = 0; i < windows.size(); ++i) {
    if (locations[i].length != 0) {
      decode_chunk(locations[i], windows[i]);
    } else {
      read_in_helper(chunks.origins[i], windows[i]);
    }
  }
}

void DatasetReader::decode_chunk(const ChunkLocation& location,
                                 const common::Window& window) const {
  const sdk::File& file = dataset_.helper->file();
  const std::uint64_t width = dataset_.element.width();
  const std::uint64_t length = common::array_length(dataset_.chunk_shape, dataset_.element);
  const common::Extents strides = common::row_major_strides(dataset_.chunk_shape, width);
  if (location.length > UINT32_MAX ||
      !sdk::within(location.offset, location.length, file.length())) {
    fail_chunk();
  }
  if (dataset_.filters.empty() && location.length == length) {
    common::gather({file, location.offset, length}, strides, width, window);
    return;
  }
  // Even a wasteful deflate stream is shorter, so a damaged length cannot ask for gigabytes.
  if (dataset_.filters.empty() || location.length / 2 > length + deflate_overhead) {
    fail_chunk();
  }
  Buffer chunk(location.length);
  file.read(location.offset, chunk.bytes);
  for (std::size_t i = dataset_.filters.size(); i-- > 0;) {
    if (((location.skipped_filters >> i) & 1U) == 0) {
      chunk = dataset_.filters[i] == deflate_filter ? inflate(chunk.bytes, length)
                                                    : unshuffle(chunk.bytes, width);
    }
  }
  if (chunk.bytes.size() != length) {
    fail_chunk();
  }
  window.copy_from(chunk.bytes.data(), strides, width);
}

void DatasetReader::read_in_helper(Numbers origin, const common::Window& window) const {
  const common::Box& box = window.box;
  const std::uint64_t width = dataset_.element.width();
  std::ranges::transform(origin, box.start, origin.begin(), std::plus());
  const std::uint64_t decoded_bytes = common::array_length(
      dataset_.filters.empty() ? box.shape : dataset_.chunk_shape, dataset_.element);
  const Buffer elements(common::array_length(box.shape, dataset_.element));
  dataset_.helper->call(ReadBox{dataset_.address, std::move(origin), box.shape, decoded_bytes},
                        elements.bytes);
  common::copy_strided(box.shape, width, elements.bytes.data(),
                       common::row_major_strides(box.shape, width), window.data, window.strides);
}

}  // namespace zt::hdf5
