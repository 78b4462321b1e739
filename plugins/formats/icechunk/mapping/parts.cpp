#include "icechunk/mapping/parts.hpp"

#include "common/zarr/array_reader.hpp"
#include "icechunk/mapping/digest.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::icechunk {
namespace {

// An array up to this size takes less memory than the means to find it again.
constexpr std::uint64_t most_held_bytes = 512;

class BlobReader final : public sdk::Reader {
 public:
  explicit BlobReader(zarr::Blob blob) : blob_(std::move(blob)) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    blob_.slice(offset, out.size()).read(out);
  }

 private:
  zarr::Blob blob_;
};

// Moves a reference to the bytes right after its own. False for one that is in no local file.
bool advance(ChunkRef& ref) {
  auto* const native = std::get_if<NativeChunk>(&ref);
  auto* const outside = std::get_if<VirtualChunk>(&ref);
  if (native == nullptr && (outside == nullptr || !is_local(outside->url))) {
    return false;
  }
  ByteRange& range = native != nullptr ? native->range : outside->range;
  range.offset += range.length;
  return true;
}

// The array's bytes, if its chunks are those bytes as they are, one after another in one file;
// or if it is one small chunk in the manifest.
std::optional<zarr::Blob> find_run(const zarr::ArrayMetadata& array, const ArrayChunks& chunks) {
  const zarr::Extents grid = common::chunk_counts(array.shape, array.chunk_shape);
  const std::uint64_t chunk_length = *sdk::element_count(array.chunk_shape) * array.type->width();
  if (!array.codecs.is_raw() || array.codecs.swap_width != 1 ||
      !common::chunks_are_runs(array.shape, array.chunk_shape) ||
      sdk::checked_mul(sdk::element_count(grid), chunk_length) != array.length) {
    return std::nullopt;
  }
  zarr::Extents index(grid.size());
  const std::optional<ChunkRef> first = chunks.find(to_chunk_index(index));
  if (const auto* embedded = first ? std::get_if<InlineChunk>(&*first) : nullptr) {
    const bool is_whole = embedded->bytes.size() == array.length && chunk_length == array.length;
    return is_whole && array.length <= most_held_bytes ? std::optional(zarr::Blob(embedded->bytes))
                                                       : std::nullopt;
  }
  std::optional<ChunkRef> expected = first;
  do {
    if (!expected || chunks.find(to_chunk_index(index)) != expected || !advance(*expected)) {
      return std::nullopt;
    }
  } while (common::next_index(index, grid));
  const zarr::Blob start = chunks.store().open(*first);
  if (start.size() != chunk_length) {
    return std::nullopt;
  }
  return zarr::Blob(start.file(), start.offset(), array.length);
}

// What stops this stops a read too, and is reported then, to whoever needs the bytes.
std::optional<zarr::Blob> try_to_locate(const zarr::ArrayMetadata& array,
                                        const ArrayChunks& chunks) {
  try {
    return find_run(array, chunks);
  } catch (const sdk::Error& error) {
    if (error.kind == ZT_ERROR_CANCELLED) {
      throw;
    }
    return std::nullopt;
  }
}

sdk::Part typed_part(const zarr::ArrayMetadata& array, const sdk::Value& record) {
  sdk::Part part{.dtype = array.type->dtype,
                 .type = std::string(array.type->logical_type),
                 .length = array.length};
  if (const sdk::Value name = record["dtype"]; !name.is_null()) {
    // Whoever copies our attributes to an array of other values must not have those misread.
    if (array.type != &zarr::unsigned_type(array.type->word_width())) {
      sdk::fail(ZT_ERROR_MALFORMED, "its attribute 'ztconvert' says that it holds the bits of ",
                name.as_text("dtype"), ", but its type is ", array.type->name,
                "; remove that attribute");
    }
    const std::optional<zt_dtype> dtype = sdk::parse_dtype(name.as_text("dtype"));
    if (!dtype) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the storage type '", name.as_text(), "' is not known");
    }
    part.dtype = *dtype;
  }
  if (const sdk::Value type = record["type"]; !type.is_null()) {
    part.type = type.as_text("type");
  }
  return part;
}

}  // namespace

PartMaker::PartMaker(const Repository& repository, bool checks_sources, bool is_local)
    : store_(std::make_shared<ChunkStore>(repository, checks_sources)),
      decoder_(std::make_shared<zarr::ChunkDecoder>(repository.objects().job())),
      is_local_(is_local) {}

sdk::Part PartMaker::part_of(const Node& node, const Document& document,
                             zarr::ArrayMetadata array) const {
  if (!std::ranges::equal(node.shape, array.shape, {}, &Dimension::length)) {
    sdk::fail(ZT_ERROR_MALFORMED, "the snapshot and zarr.json disagree about its shape");
  }
  sdk::Part part = typed_part(array, document.record);
  part.digest = recorded_digest(node, document.record);
  ArrayChunks chunks(store_, node);
  if (const auto run =
          is_local_ && array.length != 0 ? try_to_locate(array, chunks) : std::nullopt) {
    part.file = run->file();
    part.offset = run->offset();
    part.reader = run->file() ? nullptr : std::make_shared<BlobReader>(*run);
    return part;
  }
  auto source = [chunks = std::move(chunks)](const zarr::Extents& index) {
    const std::optional<ChunkRef> ref = chunks.find(to_chunk_index(index));
    return ref ? std::optional(chunks.store().open(*ref)) : std::nullopt;
  };
  part.reader = std::make_shared<zarr::ArrayReader>(std::move(array), std::move(source), decoder_,
                                                    !is_local_);
  return part;
}

}  // namespace zt::icechunk
