// What lies where an output is to go.
#pragma once

#include "convert/plan.hpp"

namespace zt {

using FileSet = std::vector<std::string>;

// The names under `prefix`. None where the folder may only be written, or cannot be listed.
std::vector<std::string> list_if_possible(const Folder& folder, const std::string& prefix);

// Nothing if it cannot be opened. The name is empty for the folder itself.
std::optional<Source> open_old(const Plan::Impl& plan,
                               const std::string& name);

// The old outputs of that name among the folder's `entries`, whole or not: one file, and each way
// in which it was cut. Those with a root of their own come first.
std::vector<FileSet> old_sets(const Plan::Impl& plan,
                              std::span<const std::string> entries);

// The names of an output's files may come from the input. Each must be a file of its own, in the
// output's folder or a plain folder under it.
void check_output_names(const Folder& output, std::span<const std::string> files);

}  // namespace zt
