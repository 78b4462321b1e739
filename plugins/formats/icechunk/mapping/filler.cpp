#include "icechunk/mapping/filler.hpp"

#include <algorithm>

#include "icechunk/mapping/attachments.hpp"
#include "icechunk/mapping/references.hpp"
#include "icechunk/repository/chunk_store.hpp"

namespace zt::icechunk {
namespace {

using zarr::Blob;

// Bytes are compared, not digests, so reuse is exact and also works on the library's chunks. A
// chunk that has changed nearly always differs in its first block.
bool has_same_bytes(const Blob& stored, sdk::Bytes bytes) {
  if (stored.size() != bytes.size()) {
    return false;
  }
  const bool is_remote = stored.file() && !is_local(stored.file().url());
  const std::size_t later_blocks = is_remote ? 8U << 20 : 256U << 10;
  for (std::size_t at = 0, block = 16U << 10; at < bytes.size();
       at += block, block = later_blocks) {
    block = std::min(block, bytes.size() - at);
    const Blob piece = stored.slice(at, block).loaded();
    if (sdk::as_text(piece.bytes()) != sdk::as_text(bytes.subspan(at, block))) {
      return false;
    }
  }
  return true;
}

// One array on its way into the draft. Each chunk is set once, on any thread.
class ArrayFiller {
 public:
  ArrayFiller(const PartArray& array, const sdk::Part& part,
              const std::shared_ptr<ChunkStore>& parent_store)
      : array_(array), part_(part), chunks_(array.chunking.count()), is_new_(chunks_.size()) {
    if (!array.node->manifests.empty()) {
      before_.emplace(parent_store, *array.node);
    }
    for (std::size_t n = 0; n < chunks_.size(); ++n) {
      chunks_[n].index = to_chunk_index(common::index_at(n, array.chunking.grid()));
    }
  }

  // Names a further array whose chunks may be equal to this one's: its namesake in `nodes`.
  void compare_with(const Nodes& nodes, const std::shared_ptr<ChunkStore>& store) {
    const auto found = nodes.find(*array_.path);
    if (found != nodes.end() && !found->second.manifests.empty() &&
        found->second.shape.size() == array_.node->shape.size()) {
      others_.emplace_back(store, found->second);
    }
  }

  const std::vector<IndexedChunk>& chunks() const { return chunks_; }

  std::vector<ChunkIndex> changed() const {
    std::vector<ChunkIndex> indices;
    for (std::size_t n = 0; n < chunks_.size(); ++n) {
      if (is_new_[n] != 0) {
        indices.push_back(chunks_[n].index);
      }
    }
    return indices;
  }

  // A file may have been swapped for one of the same time, so equal references are not enough.
  void refer(std::string_view digest) {
    const bool may_reuse = array_.parent_digest.empty() || array_.parent_digest == digest;
    for (std::size_t n = 0; n < chunks_.size(); ++n) {
      chunks_[n].ref = refer_to(part_, array_.chunking.range(n));
      const auto is_same = [&](const ChunkRef& old) { return old == chunks_[n].ref; };
      is_new_[n] = may_reuse && before_ && reuse(*before_, n, is_same) ? 0 : 1;
    }
  }

  // Stores the chunks that start in a piece. A chunk is the piece, unless edge chunks have put the
  // two out of step.
  void take(std::uint64_t offset, sdk::Bytes piece, const zarr::ByteCodec* compressor,
            ChunkWriter& writer) {
    const Chunking& chunking = array_.chunking;
    const std::uint64_t end = chunking.count_before(offset + piece.size());
    for (std::uint64_t n = chunking.count_before(offset); n < end; ++n) {
      const ByteRange range = chunking.range(n);
      std::vector<std::byte> padded;
      if (range != ByteRange{offset, piece.size()} || range.length != chunking.chunk_length()) {
        padded.resize(chunking.chunk_length());
        const sdk::Bytes here = piece.subspan(range.offset - offset);
        const std::size_t given = std::min<std::size_t>(here.size(), range.length);
        std::ranges::copy(here.first(given), padded.begin());
        if (given < range.length) {
          part_.reader->read(range.offset + given,
                             std::span(padded).subspan(given, range.length - given));
        }
      }
      encode_and_store(n, padded.empty() ? piece : padded, compressor, writer);
    }
  }

 private:
  void encode_and_store(std::size_t n, sdk::Bytes bytes, const zarr::ByteCodec* compressor,
                        ChunkWriter& writer) {
    std::optional<Blob> encoded;
    if (compressor != nullptr) {
      encoded = Blob::made_by(zarr::encoded_bound(bytes.size()), "", [&](sdk::MutableBytes room) {
        return compressor->encode(bytes, room, array_.compression);
      });
      bytes = encoded->bytes();
    }
    const auto reuse_from = [&](const ArrayChunks& array) {
      return reuse(array, n, [&](const ChunkRef& old) {
        return !std::holds_alternative<VirtualChunk>(old) &&
               has_same_bytes(array.store().open(old), bytes);
      });
    };
    is_new_[n] = before_ && reuse_from(*before_) ? 0 : 1;
    if (is_new_[n] != 0 && std::ranges::none_of(others_, reuse_from)) {
      chunks_[n].ref = writer.write(bytes);
    }
  }

  // A chunk of the parent's that is lost or damaged is written anew.
  template <class IsSame>
  bool reuse(const ArrayChunks& array, std::size_t n, IsSame is_same) {
    try {
      std::optional<ChunkRef> old = array.find(chunks_[n].index);
      if (old && is_same(*old)) {
        chunks_[n].ref = std::move(*old);
        return true;
      }
    } catch (const sdk::Error& error) {
      if (error.kind != ZT_ERROR_NOT_FOUND && error.kind != ZT_ERROR_MALFORMED) {
        throw;
      }
    }
    return false;
  }

  const PartArray& array_;
  const sdk::Part& part_;
  std::optional<ArrayChunks> before_;
  std::vector<ArrayChunks> others_;
  std::vector<IndexedChunk> chunks_;
  std::vector<std::uint8_t> is_new_;
};

// Reads the input in its own order. Gives the digest of each array.
template <class Take>
std::vector<std::string> stream_arrays(const sdk::Output& output, std::span<const PartArray> arrays,
                                       const Take& take) {
  std::vector<std::pair<std::size_t, std::size_t>> order;  // a tensor, and one of its arrays
  order.reserve(arrays.size());
  for (const PartArray& array : arrays) {
    order.emplace_back(array.tensor, order.size());
  }
  std::ranges::sort(order);
  std::vector<sdk::StreamItem> items;
  items.reserve(order.size());
  for (const auto& [tensor, index] : order) {
    const PartArray& array = arrays[index];
    items.push_back({tensor, array.part, array.is_virtual ? 0 : array.chunking.chunk_length()});
  }
  std::vector<std::string> streamed = output.stream_with_digests(
      items, false, [&](std::size_t item, std::uint64_t offset, sdk::Bytes piece) {
        take(order[item].second, offset, piece);
      });
  std::vector<std::string> digests(arrays.size());
  for (std::size_t item = 0; item < order.size(); ++item) {
    digests[order[item].second] = std::move(streamed[item]);
  }
  return digests;
}

void link_changed_arrays(std::span<const PartArray> arrays, std::span<const ArrayFiller> fillers,
                         Uploads& uploads, Draft& draft) {
  ManifestWriter manifests(uploads, draft.snapshot);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (std::vector<ChunkIndex> changed = fillers[i].changed(); !changed.empty()) {
      Node& node = *arrays[i].node;
      manifests.add(node, fillers[i].chunks());
      draft.log.chunks[node.id] = std::move(changed);
    }
  }
  manifests.flush();
}

}  // namespace

VirtualFiles fill_arrays(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output,
                         const TreeOptions& options, std::span<const PartArray> arrays,
                         Transaction& transaction, Draft& draft) {
  const Repository* repository = transaction.repository();
  const auto store =
      repository != nullptr ? std::make_shared<ChunkStore>(*repository, true) : nullptr;
  const Nodes source = transaction.source_nodes();
  std::vector<ArrayFiller> fillers;
  fillers.reserve(arrays.size());
  VirtualFiles urls;
  for (const PartArray& array : arrays) {
    const sdk::Part& part = model.tensors[array.tensor].parts[array.part];
    fillers.emplace_back(array, part, store).compare_with(source, store);
    // A file of another length is a new node, and may still start as the old one does.
    if (array.node->manifests.empty() && is_attachment(model.tensors[array.tensor].name)) {
      fillers.back().compare_with(transaction.parent().nodes, store);
    }
    if (array.is_virtual && part.length != 0) {
      const std::string_view access = part.file.access();
      urls.emplace(container_url(part.file),
                   access.empty() ? sdk::Value() : job.parse_json(access));
    }
  }
  const Config config = repository != nullptr ? repository->config() : Config(job, {});
  ChunkWriter writer(transaction.uploads(), config.inline_threshold());
  const std::vector<std::string> digests =
      stream_arrays(output, arrays, [&](std::size_t array, std::uint64_t offset, sdk::Bytes piece) {
        if (!arrays[array].is_virtual) {
          fillers[array].take(offset, piece, options.compressor, writer);
        }
      });
  writer.flush();
  if (options.is_virtual) {
    for (std::size_t i = 0; i < fillers.size(); ++i) {
      if (arrays[i].is_virtual) {
        fillers[i].refer(digests[i]);
      }
    }
    wait_until_mtime_is_stable(model);
  }
  link_changed_arrays(arrays, fillers, transaction.uploads(), draft);
  fillers.clear();  // the documents can use their memory
  // A digest changes with the chunks, so it is not logged as a change of metadata too.
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    set_digest(options, arrays[i], digests[i]);
  }
  return urls;
}

}  // namespace zt::icechunk
