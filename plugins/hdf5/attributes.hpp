// The attributes of groups and datasets. The caller holds a Turn.
#pragma once

#include "hdf5/library.hpp"
#include "zt/sdk/job.hpp"

namespace zt::hdf5 {

struct Attributes {
  sdk::Value::Entries values;
  std::vector<std::string> others;  // the names of those that are neither numbers nor strings
};

// `held` counts the bytes of all that were read from the file.
Attributes read_attributes(const sdk::Job& job, hid_t object, std::uint64_t& held);

}  // namespace zt::hdf5
