// Turns a dataset into a tensor.
#pragma once

#include "common/stored_array.hpp"
#include "hdf5/helper_client.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::hdf5 {

// Nothing for a type that is no number's.
std::optional<common::ElementType> element_type(const TypeInfo& type);

// `info` describes the dataset at `address`. The tensor has no name yet.
sdk::Tensor convert_dataset(const sdk::Job& job, const std::shared_ptr<HelperClient>& helper,
                            Address address, const DatasetInfo& info, const sdk::Value& attributes);

}  // namespace zt::hdf5
