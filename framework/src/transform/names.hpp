// The transforms that go by tensors' names. A pattern that matches nothing is InvalidInput.
#pragma once

#include "zt/transform.hpp"

namespace zt {

// Keeps those that match a glob of `include`, if it has any, and none of `exclude`.
void select_tensors(std::vector<TensorInfo>& tensors, std::span<const std::string> include,
                    std::span<const std::string> exclude);

// Each rule sees the names that the last one gave. Only the final names must differ.
void rename_tensors(std::vector<TensorInfo>& tensors, std::span<const RenameRule> rules);
void check_rename_rule(const RenameRule& rule);

}  // namespace zt
