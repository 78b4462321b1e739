#include "icechunk/format/manifest.hpp"

#include <zstd.h>

#include <algorithm>

#include "icechunk/format/wire.hpp"
#include "manifest_generated.h"

namespace zt::icechunk {
namespace {

using flatbuffers::FlatBufferBuilder;
using wire::id_cast;

NodeId key_of(const wire::ArrayChunks* array) { return id_cast<NodeId>(*array->node()); }

ChunkIndex key_of(const wire::Chunk* chunk) {
  return {chunk->index()->begin(), chunk->index()->end()};
}

// A search of unsorted items would miss some, which would then read as the fill value.
template <class Items>
void expect_sorted(const Items& items, std::string_view what) {
  for (flatbuffers::uoffset_t i = 1; i < items.size(); ++i) {
    if (key_of(items[i - 1]) >= key_of(items[i])) {
      sdk::fail(ZT_ERROR_MALFORMED, "its ", what, " are out of order or repeated");
    }
  }
}

template <class Item, class Key>
const Item* search(const flatbuffers::Vector<flatbuffers::Offset<Item>>& items, const Key& key) {
  const auto found = std::partition_point(items.begin(), items.end(),
                                          [&](const Item* item) { return key_of(item) < key; });
  return found != items.end() && key_of(*found) == key ? *found : nullptr;
}

auto add_chunk(FlatBufferBuilder& builder, const IndexedChunk& chunk) {
  const auto index = builder.CreateVector(chunk.index);
  if (const auto* embedded = std::get_if<InlineChunk>(&chunk.ref)) {
    return wire::CreateChunk(builder, index, wire::add_bytes(builder, embedded->bytes));
  }
  if (const auto* native = std::get_if<NativeChunk>(&chunk.ref)) {
    const auto file = id_cast<wire::Id12>(native->file);
    return wire::CreateChunk(builder, index, 0, native->range.offset, native->range.length, &file);
  }
  const auto& outside = std::get<VirtualChunk>(chunk.ref);
  const auto url = builder.CreateSharedString(outside.url);
  const auto etag = outside.etag.empty() ? 0 : builder.CreateSharedString(outside.etag);
  return wire::CreateChunk(builder, index, 0, outside.range.offset, outside.range.length, nullptr,
                           url, etag, outside.modified);
}

}  // namespace

class Manifest::UrlDictionary {
 public:
  explicit UrlDictionary(std::string_view bytes)
      : dictionary_(ZSTD_createDDict(bytes.data(), bytes.size()), ZSTD_freeDDict) {
    if (!dictionary_) {
      sdk::fail(ZT_ERROR_MALFORMED, "its dictionary of locations is damaged");
    }
  }

  std::string unpack(std::string_view packed) const {
    const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                       ZSTD_freeDCtx);
    if (!context) {
      throw std::bad_alloc();
    }
    std::string url(longest_url, '\0');
    const std::size_t length = ZSTD_decompress_usingDDict(
        context.get(), url.data(), url.size(), packed.data(), packed.size(), dictionary_.get());
    if (ZSTD_isError(length) != 0) {
      sdk::fail(ZT_ERROR_MALFORMED,
                "a compressed location is damaged: ", ZSTD_getErrorName(length));
    }
    return url.substr(0, length);
  }

 private:
  static constexpr std::size_t longest_url = 8192;

  std::unique_ptr<ZSTD_DDict, decltype(&ZSTD_freeDDict)> dictionary_;
};

Manifest::Manifest(const sdk::Job& job, std::string_view file, const ManifestId& id)
    : payload_(unwrap(job, file, FileType::Manifest)) {
  const auto& root = wire::verified<wire::Manifest>(job, payload_);
  wire::expect_id(*root.id(), id);
  expect_sorted(*root.arrays(), "arrays");
  for (const wire::ArrayChunks* array : *root.arrays()) {
    expect_sorted(*array->chunks(), "chunks");
  }
  if (root.url_dictionary() != nullptr && root.url_packing() == wire::UrlPacking::ZstdDictionary) {
    dictionary_ = std::make_shared<UrlDictionary>(wire::text_of(root.url_dictionary()));
  }
}

std::optional<ChunkRef> Manifest::find(const NodeId& array, const ChunkIndex& index) const {
  const auto& root = *flatbuffers::GetRoot<wire::Manifest>(payload_.data());
  const wire::ArrayChunks* chunks = search(*root.arrays(), array);
  if (chunks == nullptr) {
    sdk::fail(ZT_ERROR_MALFORMED, "it lacks an array that the snapshot says it holds");
  }
  const wire::Chunk* chunk = search(*chunks->chunks(), index);
  if (chunk == nullptr) {
    return std::nullopt;
  }
  const ByteRange range{chunk->offset(), chunk->length()};
  if (chunk->file() != nullptr) {
    return NativeChunk{id_cast<ChunkId>(*chunk->file()), range};
  }
  const auto outside = [&](std::string url) {
    return VirtualChunk{std::move(url), range, flatbuffers::GetString(chunk->etag()),
                        chunk->modified()};
  };
  if (chunk->packed_url() != nullptr && dictionary_) {
    return outside(dictionary_->unpack(wire::text_of(chunk->packed_url())));
  }
  if (chunk->url() != nullptr) {
    return outside(chunk->url()->str());
  }
  if (chunk->embedded() == nullptr) {
    sdk::fail(ZT_ERROR_MALFORMED, "a reference has no bytes, no file and no readable location");
  }
  return InlineChunk{std::string(wire::text_of(chunk->embedded()))};
}

std::vector<ChunkIndex> Manifest::indices(const NodeId& array) const {
  const auto& root = *flatbuffers::GetRoot<wire::Manifest>(payload_.data());
  std::vector<ChunkIndex> found;
  if (const wire::ArrayChunks* chunks = search(*root.arrays(), array)) {
    for (const wire::Chunk* chunk : *chunks->chunks()) {
      found.push_back(key_of(chunk));
    }
  }
  return found;
}

std::vector<ChunkId> Manifest::files(const NodeId& array) const {
  const auto& root = *flatbuffers::GetRoot<wire::Manifest>(payload_.data());
  std::vector<ChunkId> found;
  if (const wire::ArrayChunks* chunks = search(*root.arrays(), array)) {
    for (const wire::Chunk* chunk : *chunks->chunks()) {
      if (chunk->file() != nullptr) {
        found.push_back(id_cast<ChunkId>(*chunk->file()));
      }
    }
  }
  return found;
}

std::string encode(const ManifestId& id, const ManifestContent& content) {
  FlatBufferBuilder builder;
  const auto arrays = wire::add_each(builder, content, [&](const auto& entry) {
    const auto node = id_cast<wire::Id8>(entry.first);
    const auto chunks = wire::add_each(builder, entry.second, [&](const IndexedChunk& chunk) {
      return add_chunk(builder, chunk);
    });
    return wire::CreateArrayChunks(builder, &node, chunks);
  });
  const auto stored_id = id_cast<wire::Id12>(id);
  return wire::finish(builder,
                      wire::CreateManifest(builder, &stored_id, arrays, 0, wire::UrlPacking::Plain),
                      FileType::Manifest);
}

}  // namespace zt::icechunk
