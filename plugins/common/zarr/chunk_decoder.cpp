#include "common/zarr/chunk_decoder.hpp"

#include <algorithm>

#include "zt/sdk/checked.hpp"

namespace zt::zarr {
namespace {

using common::Window;

// In a shard's index, both numbers of an inner chunk that was never written.
constexpr std::uint64_t absent = ~0ULL;
constexpr std::uint64_t index_entry_length = 16;

// Transposing the request costs nothing, and the copy then undoes the chunk's transposition.
Window in_stored_order(const Window& window, ExtentsView order) {
  Window stored = window;
  for (std::size_t d = 0; d < order.size(); ++d) {
    stored.box.start[d] = window.box.start[order[d]];
    stored.box.shape[d] = window.box.shape[order[d]];
    stored.strides[d] = window.strides[order[d]];
  }
  return stored;
}

void expect_length(std::uint64_t found, std::uint64_t wanted) {
  if (found != wanted) {
    sdk::fail(ZT_ERROR_MALFORMED, "it holds ", found, " bytes, and a chunk has ", wanted);
  }
}

// Inner chunks that lie close together are fetched in one request. Gives where that starts.
std::uint64_t gather(Blob& shard, std::span<const std::uint64_t> entries) {
  constexpr std::uint64_t largest_request = 8U << 20;
  std::uint64_t begin = shard.size();
  std::uint64_t end = 0;
  std::uint64_t wanted = 0;
  for (std::size_t i = 0; i < entries.size(); i += 2) {
    if (entries[i] == absent && entries[i + 1] == absent) {
      continue;
    }
    if (!sdk::within(entries[i], entries[i + 1], shard.size())) {
      sdk::fail(ZT_ERROR_MALFORMED, "its index points outside the shard");
    }
    begin = std::min(begin, entries[i]);
    end = std::max(end, entries[i] + entries[i + 1]);
    wanted += entries[i + 1];
  }
  if (entries.size() == 2 || end <= begin || end - begin > std::min(2 * wanted, largest_request)) {
    return 0;
  }
  shard = shard.slice(begin, end - begin).loaded();
  return begin;
}

}  // namespace

void ChunkDecoder::read(const Codecs& codecs, sdk::Bytes fill, const Blob& chunk,
                        const Window& window) {
  const Window stored = in_stored_order(window, codecs.order);
  if (codecs.sharding) {
    read_shard(codecs, fill, chunk, stored);
  } else {
    read_elements(codecs, fill.size(), chunk, stored);
  }
}

void ChunkDecoder::read_elements(const Codecs& codecs, std::size_t width, const Blob& chunk,
                                 const Window& window) {
  const Extents strides = common::row_major_strides(codecs.stored_shape, width);
  const Extents& shape = window.box.shape;
  const std::uint64_t length = common::footprint(codecs.stored_shape, strides, width);
  const std::uint64_t span = common::footprint(shape, strides, width);
  const bool is_one_run = common::is_contiguous(shape, strides, width) &&
                          common::is_contiguous(shape, window.strides, width);
  const sdk::MutableBytes run(window.data, is_one_run ? span : 0);

  if (!codecs.filters.empty() && run.size() == length) {
    expect_length(decode_into(codecs, chunk, run), length);
    common::swap_bytes(run, codecs.swap_width);
    return;
  }
  const Blob elements = decoded(codecs, chunk, length, shape != codecs.stored_shape);
  expect_length(elements.size(), length);
  Blob wanted = elements.slice(common::offset_of(window.box.start, strides), span);
  const auto read_and_swap = [&](sdk::MutableBytes out) {
    wanted.read(out);
    common::swap_bytes(out, codecs.swap_width);
    return out.size();
  };
  if (is_one_run) {
    read_and_swap(run);
    return;
  }
  if (wanted.file() || codecs.swap_width > 1) {
    job_.check_limit(ZT_LIMIT_DECODED_BYTES, span, "a chunk");
    wanted = Blob::made_by(span, "", read_and_swap);
  }
  common::copy_strided(shape, width, wanted.bytes().data(), strides, window.data, window.strides);
}

void ChunkDecoder::read_shard(const Codecs& codecs, sdk::Bytes fill, const Blob& chunk,
                              const Window& window) {
  const Sharding& sharding = *codecs.sharding;
  // Only for a shard that is compressed as a whole. An inner chunk has headers besides its entry.
  const std::uint64_t room = encoded_bound(*sdk::element_count(codecs.stored_shape) * fill.size()) +
                             (8 * sharding.index_length);
  Blob shard = decoded(codecs, chunk, room, window.box.shape != codecs.stored_shape);
  const std::vector<std::uint64_t> entries = read_index(sharding, shard, window);
  const std::uint64_t base = gather(shard, entries);
  const std::uint64_t* entry = entries.data();
  common::for_each_chunk(window, sharding.chunk_shape, [&](const Extents&, const Window& inner) {
    if (entry[0] == absent) {
      inner.fill(fill);
    } else {
      read(sharding.codecs, fill, shard.slice(entry[0] - base, entry[1]), inner);
    }
    entry += 2;
  });
}

// The offset and the length of each inner chunk that the window meets, in row-major order.
std::vector<std::uint64_t> ChunkDecoder::read_index(const Sharding& sharding, const Blob& shard,
                                                    const Window& window) {
  if (shard.size() < sharding.index_length) {
    sdk::fail(ZT_ERROR_MALFORMED, "it has ", shard.size(), " bytes, too few for a shard's index");
  }
  common::Box box;
  for (std::size_t d = 0; d < sharding.chunk_shape.size(); ++d) {
    const std::uint64_t end = window.box.start[d] + window.box.shape[d];
    box.start.push_back(window.box.start[d] / sharding.chunk_shape[d]);
    box.shape.push_back(sdk::ceil_div(end, sharding.chunk_shape[d]) - box.start[d]);
  }
  const std::uint64_t count = *sdk::element_count(box.shape);
  job_.check_limit(ZT_LIMIT_DECODED_BYTES, count * index_entry_length, "the index of a shard");
  box.start.push_back(0);
  box.shape.push_back(2);
  std::vector<std::uint64_t> entries(2 * count);
  const std::uint64_t at = sharding.index_at_end ? shard.size() - sharding.index_length : 0;
  read(sharding.index_codecs, std::as_bytes(std::span(&absent, 1)),
       shard.slice(at, sharding.index_length),
       {box, reinterpret_cast<std::byte*>(entries.data()),
        common::row_major_strides(box.shape, sizeof absent)});
  return entries;
}

Blob ChunkDecoder::load(const Blob& blob) const {
  job_.check_limit(ZT_LIMIT_DECODED_BYTES, blob.size(), "a stored chunk");
  return blob.loaded();
}

std::size_t ChunkDecoder::decode_into(const Codecs& codecs, const Blob& chunk,
                                      sdk::MutableBytes out) const {
  Blob stage = load(chunk);
  for (std::size_t i = codecs.filters.size() - 1; i > 0; --i) {
    stage = Blob::made_by(encoded_bound(out.size()), "", [&](sdk::MutableBytes room) {
      return codecs.filters[i]->decode(stage.bytes(), room);
    });
  }
  return codecs.filters[0]->decode(stage.bytes(), out);
}

Blob ChunkDecoder::decoded(const Codecs& codecs, const Blob& chunk, std::uint64_t room, bool keep) {
  if (codecs.filters.empty()) {
    return chunk;
  }
  std::string key = chunk.identity();
  if (!key.empty()) {
    for (const ByteCodec* filter : codecs.filters) {
      key += sdk::concat(" ", filter->name);
    }
    if (const std::optional<Blob> kept = partly_read_.find(key)) {
      return *kept;
    }
  }
  job_.check_limit(ZT_LIMIT_DECODED_BYTES, room, "a chunk");
  Blob result = Blob::made_by(
      room, key, [&](sdk::MutableBytes out) { return decode_into(codecs, chunk, out); });
  if (keep && !key.empty()) {
    partly_read_.keep(key, result, room);
  }
  return result;
}

}  // namespace zt::zarr
