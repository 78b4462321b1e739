// Turns a dataset into a tensor. The caller holds a Turn.
#pragma once

#include "hdf5/library.hpp"
#include "zt/sdk/job.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::hdf5 {

// With neither its name nor its attributes.
sdk::Tensor read_dataset(const sdk::Job& job, const sdk::File& file, const Id& id);

}  // namespace zt::hdf5
