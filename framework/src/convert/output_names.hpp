// The names of an output's files, which may come from the input and so cannot be trusted.
#pragma once

#include "convert/input.hpp"
#include "zt/convert.hpp"

namespace zt {

// Each must be a file of its own, in the output's folder or a plain folder under it.
void check_output_names(const Place& place, std::span<const WrittenFile> files);

}  // namespace zt
