// Turns a dataset into a tensor.
#pragma once

#include "hdf5/helper_client.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::hdf5 {

// `info` describes the dataset at `address`. The tensor has no name yet.
sdk::Tensor convert_dataset(const sdk::Job& job, const std::shared_ptr<HelperClient>& helper,
                            Address address, const DatasetInfo& info, const sdk::Value& attributes);

}  // namespace zt::hdf5
