// The root's attributes under keep=true. Two of them are the host's, and hold entries by name:
// the attachments and the origin record. docs/origin.md specifies both.
#pragma once

#include <unordered_set>

#include "zt/sdk/job.hpp"

namespace zt::icechunk {

struct MergedRoot {
  sdk::Value attributes;
  // The branch's attributes that could not be merged, and were replaced.
  std::vector<std::string> dropped;
};

// The branch's attributes, with the model's in place of those of the same name. `tensors` are the
// model's, and `keeps_tensors` says whether any of the branch's stay beside them.
MergedRoot merge_root_attributes(const sdk::Job& job, const sdk::Value& branch,
                                 const sdk::Value& model,
                                 const std::unordered_set<std::string_view>& tensors,
                                 bool keeps_tensors);

}  // namespace zt::icechunk
