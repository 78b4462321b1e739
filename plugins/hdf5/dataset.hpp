// Turns a dataset into a tensor. The caller holds a Turn.
#pragma once

#include "hdf5/dataset_reader.hpp"
#include "zt/sdk/job.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::hdf5 {

// `id` is the dataset at `place`. The tensor has no name yet.
sdk::Tensor read_dataset(const sdk::Job& job, const Place& place, const Id& id,
                         const sdk::Value& attributes);

}  // namespace zt::hdf5
