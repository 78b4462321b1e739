#include "common/zarr/array_reader.hpp"

#include <algorithm>

namespace zt::zarr {
namespace {

// The shape of the smallest blocks that are decoded whole, in the chunk's own order.
Extents decoded_together(const Codecs& codecs) {
  const Extents stored = codecs.sharding && codecs.filters.empty()
                             ? decoded_together(codecs.sharding->codecs)
                             : codecs.stored_shape;
  Extents shape(stored.size());
  for (std::size_t d = 0; d < stored.size(); ++d) {
    shape[codecs.order[d]] = stored[d];
  }
  return shape;
}

}  // namespace

void ArrayReader::read(std::uint64_t offset, sdk::MutableBytes out) const {
  common::read_row_major(array_.shape, decoded_together(array_.codecs), array_.type->width(),
                         offset, out, [&](const common::Window& wanted) {
                           common::for_each_chunk(wanted, array_.chunk_shape,
                                                  std::bind_front(&ArrayReader::read_chunk, this));
                         });
}

std::uint64_t ArrayReader::granule() const {
  const bool is_raw = array_.codecs.is_raw();
  if (array_.length == 0 ||
      (is_raw && !is_remote_ && common::chunks_are_runs(array_.shape, array_.chunk_shape))) {
    return 0;
  }
  const std::uint64_t slab =
      common::chunk_granule(array_.shape, decoded_together(array_.codecs), array_.type->width());
  // Some rows of a raw chunk cost no more than their share, once there are enough for a request.
  return is_raw ? std::min<std::uint64_t>(slab, 8U << 20) : slab;
}

void ArrayReader::read_chunk(const Extents& index, const common::Window& window) const {
  std::optional<Blob> chunk;
  try {
    chunk = chunks_(index);
    if (chunk) {
      decoder_->read(array_.codecs, sdk::as_bytes(array_.fill), *chunk, window);
    } else {
      window.fill(sdk::as_bytes(array_.fill));
    }
  } catch (sdk::Error& error) {
    if (error.kind != ZT_ERROR_CANCELLED) {
      error.cause = sdk::concat("chunk ", extents_json(index).to_json(), ": ", error.cause);
      if (error.path.empty() && chunk && chunk->file()) {
        error.path = chunk->file().path();
      }
    }
    throw;
  }
}

}  // namespace zt::zarr
