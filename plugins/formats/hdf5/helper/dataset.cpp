#include "hdf5/helper/dataset.hpp"

#include <array>

#include "hdf5/helper/types.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::hdf5::helper {
namespace {

FilterInfo describe_filter(hid_t creation, int index) {
  std::array<char, 64> name{};
  unsigned parameter = 0;
  std::size_t parameters = 1;
  const H5Z_filter_t id = check(H5Pget_filter2(creation, index, nullptr, &parameters, &parameter,
                                               name.size(), name.data(), nullptr));
  return {static_cast<std::uint64_t>(id), name.data(),
          id < H5Z_FILTER_RESERVED && H5Zfilter_avail(id) > 0, parameter};
}

void describe_chunks(hid_t creation, DatasetInfo& info) {
  std::array<hsize_t, H5S_MAX_RANK> chunk{};
  const int rank = check(H5Pget_chunk(creation, H5S_MAX_RANK, chunk.data()));
  info.chunk_shape.assign(chunk.begin(), chunk.begin() + std::min(rank, H5S_MAX_RANK));
  unsigned options = 0;
  check(H5Pget_chunk_opts(creation, &options));
  info.edge_chunks_filtered = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
  for (int i = 0, count = check(H5Pget_nfilters(creation)); i < count; ++i) {
    info.filters.push_back(describe_filter(creation, i));
  }
}

}  // namespace

DatasetInfo describe_dataset(hid_t dataset) {
  const Id creation(H5Dget_create_plist(dataset));
  const H5D_layout_t layout = check(H5Pget_layout(creation));
  // Even asking for a virtual dataset's shape may open other files.
  if (layout == H5D_VIRTUAL) {
    return {Storage::Virtual};
  }
  DatasetInfo info{.type = describe_type(Id(H5Dget_type(dataset))),
                   .shape = shape_of(Id(H5Dget_space(dataset)))};
  if (check(H5Pget_external_count(creation)) > 0) {
    info.storage = Storage::External;
  } else if (layout == H5D_CHUNKED) {
    info.storage = Storage::Chunked;
    describe_chunks(creation, info);
  } else {
    info.storage = layout == H5D_COMPACT ? Storage::Compact : Storage::Contiguous;
    info.offset = H5Dget_offset(dataset);
    info.stored_bytes = H5Dget_storage_size(dataset);
  }
  return info;
}

std::uint64_t count_chunks(hid_t dataset) {
  hsize_t chunks = 0;
  check(H5Dget_num_chunks(dataset, Id(H5Dget_space(dataset)), &chunks));
  return chunks;
}

std::string read_box(hid_t dataset, const ReadBox& box) {
  const std::vector<hsize_t> start(box.start.begin(), box.start.end());
  const std::vector<hsize_t> counts(box.shape.begin(), box.shape.end());
  const Id type(H5Dget_type(dataset));
  const Id in_file(H5Dget_space(dataset));
  const Id in_memory(H5Screate_simple(static_cast<int>(counts.size()), counts.data(), nullptr));
  if (!counts.empty()) {
    check(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, counts.data(),
                              nullptr));
  }
  const sdk::Checked length = sdk::checked_mul(sdk::element_count(box.shape), H5Tget_size(type));
  std::string elements(length.value_or(UINT64_MAX), '\0');
  check(H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, elements.data()));
  return elements;
}

}  // namespace zt::hdf5::helper
