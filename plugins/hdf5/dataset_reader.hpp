// Serves a dataset that is not one run of the file.
#pragma once

#include "hdf5/types.hpp"
#include "zt/sdk/job.hpp"

namespace zt::hdf5 {

// Where a dataset is. It need not be open.
struct Place {
  sdk::File file;
  std::shared_ptr<OpenDatasets> datasets;
  haddr_t address = 0;

  Id open() const { return datasets->at(address); }
};

struct Dataset {
  Place place;
  NumberType type;
  common::Extents shape;
  common::Extents chunk_shape{};        // none unless it is chunked
  std::vector<H5Z_filter_t> filters{};  // in the order of writing
  bool decodable = false;               // the filters are deflate and shuffle, on every chunk
};

// libhdf5 says where a chunk is, and it is then read and decoded without a Turn, on any thread.
// Everything else is left to the library: other filters, fill values and compact datasets.
class DatasetReader final : public sdk::Reader {
 public:
  explicit DatasetReader(Dataset dataset) : dataset_(std::move(dataset)) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override;
  std::uint64_t granule() const override;

 private:
  void read_chunk(const common::Extents& index, const common::Window& window) const;
  void ask_library(const std::vector<hsize_t>& origin, const common::Window& window) const;

  Dataset dataset_;
};

}  // namespace zt::hdf5
