// Describes and reads a dataset.
#pragma once

#include "hdf5/helper/library.hpp"
#include "hdf5/protocol.hpp"

namespace zt::hdf5::helper {

DatasetInfo describe_dataset(hid_t dataset);
std::uint64_t count_chunks(hid_t dataset);
std::string read_box(hid_t dataset, const ReadBox& box);

}  // namespace zt::hdf5::helper
