// Serves a dataset that is not one run of the file.
#pragma once

#include "common/stored_array.hpp"
#include "hdf5/helper_client.hpp"

namespace zt::hdf5 {

// The ids that the format's specification gives them.
constexpr std::uint64_t deflate_filter = 1;
constexpr std::uint64_t shuffle_filter = 2;

struct Dataset {
  std::shared_ptr<HelperClient> helper;
  Address address = 0;
  common::ElementType element;
  bool big_endian = false;
  common::Extents shape;
  common::Extents chunk_shape{};  // none unless it is chunked
  Numbers filters{};              // in the order of writing
  bool decodable = false;         // the filters are deflate and shuffle, on every chunk
};

// The helper says where chunks are, and they are then read and decoded here, on any thread.
// Everything else is left to the helper: other filters, fill values and compact datasets.
class DatasetReader final : public sdk::Reader {
 public:
  explicit DatasetReader(Dataset dataset) : dataset_(std::move(dataset)) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override;
  std::uint64_t granule() const override;

 private:
  void read_chunks(const common::Window& wanted) const;
  void read_batch(const LocateChunks& chunks, std::span<const common::Window> windows) const;
  void decode_chunk(const ChunkLocation& location, const common::Window& window) const;
  // The window's box counts from the element `origin`.
  void read_in_helper(Numbers origin, const common::Window& window) const;

  Dataset dataset_;
};

}  // namespace zt::hdf5
