#include "hdf5/dataset_reader.hpp"

#include <isa-l/igzip_lib.h>

#include <algorithm>

#include "zt/sdk/checked.hpp"

namespace zt::hdf5 {
namespace {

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
  const common::ElementType& element = dataset_.type.element;
  common::read_row_major(
      dataset_.shape, element.width(), offset, out, [&](const common::Window& wanted) {
        if (dataset_.chunk_shape.empty()) {
          ask_library(std::vector<hsize_t>(dataset_.shape.size()), wanted);
        } else {
          common::for_each_chunk(wanted, dataset_.chunk_shape,
                                 std::bind_front(&DatasetReader::read_chunk, this));
        }
        if (dataset_.type.big_endian) {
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
      common::chunk_granule(dataset_.shape, dataset_.chunk_shape, dataset_.type.element.width());
  if (!dataset_.filters.empty()) {
    return slab;
  }
  return common::chunks_are_runs(dataset_.shape, dataset_.chunk_shape)
             ? 0
             : std::min(slab, enough_rows);
}

void DatasetReader::read_chunk(const common::Extents& index, const common::Window& window) const {
  const std::uint64_t width = dataset_.type.element.width();
  const std::uint64_t length = common::array_length(dataset_.chunk_shape, dataset_.type.element);
  std::vector<hsize_t> origin(index.size());
  std::ranges::transform(index, dataset_.chunk_shape, origin.begin(), std::multiplies());

  const sdk::File& file = dataset_.place.file;
  std::optional<Turn> turn(std::in_place);
  const Id id = dataset_.place.open();
  hsize_t stored = 0;
  // A chunk that was never written and a damaged index look alike here; H5Dread tells them apart.
  if (!dataset_.decodable || H5Dget_chunk_storage_size(id, origin.data(), &stored) < 0 ||
      stored == 0) {
    ask_library(origin, window);
    return;
  }
  if (stored > std::min<std::uint64_t>(file.length(), UINT32_MAX)) {
    fail_chunk();
  }
  Buffer chunk(stored);
  const ChunkPlace place = locate_chunk(id, origin.data(), chunk.bytes);
  turn.reset();

  const common::Extents strides = common::row_major_strides(dataset_.chunk_shape, width);
  if (dataset_.filters.empty() && stored == length) {
    common::gather({file, place.offset, length}, strides, width, window);
    return;
  }
  file.read(place.offset, chunk.bytes);
  for (std::size_t i = dataset_.filters.size(); i-- > 0;) {
    if (((place.skipped_filters >> i) & 1U) == 0) {
      chunk = dataset_.filters[i] == H5Z_FILTER_DEFLATE ? inflate(chunk.bytes, length)
                                                        : unshuffle(chunk.bytes, width);
    }
  }
  if (chunk.bytes.size() != length) {
    fail_chunk();
  }
  window.copy_from(chunk.bytes.data(), strides, width);
}

void DatasetReader::ask_library(const std::vector<hsize_t>& origin,
                                const common::Window& window) const {
  const std::uint64_t width = dataset_.type.element.width();
  const std::vector<hsize_t> counts(window.box.shape.begin(), window.box.shape.end());
  std::vector<hsize_t> start(origin.size());
  std::ranges::transform(origin, window.box.start, start.begin(), std::plus());
  std::vector<std::byte> elements(common::array_length(window.box.shape, dataset_.type.element));

  const Turn turn;
  const Id id = dataset_.place.open();
  const Id in_file(H5Dget_space(id));
  const Id in_memory(H5Screate_simple(static_cast<int>(counts.size()), counts.data(), nullptr));
  if (!counts.empty()) {
    check(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, counts.data(),
                              nullptr));
  }
  check(H5Dread(id, Id(H5Dget_type(id)), in_memory, in_file, H5P_DEFAULT, elements.data()));
  common::copy_strided(window.box.shape, width, elements.data(),
                       common::row_major_strides(window.box.shape, width), window.data,
                       window.strides);
}

}  // namespace zt::hdf5
