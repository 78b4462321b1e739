// Turns the attributes of a group or a dataset into values.
#pragma once

#include "hdf5/protocol.hpp"
#include "zt/sdk/job.hpp"

namespace zt::hdf5 {

struct Attributes {
  sdk::Value::Entries values;
  std::vector<std::string> others;  // the names of those that are neither numbers nor strings
};

// `held` counts the bytes of all that were read from the file.
Attributes convert_attributes(const sdk::Job& job, std::vector<AttributeInfo> found,
                              std::uint64_t& held);

}  // namespace zt::hdf5
