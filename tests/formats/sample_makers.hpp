// Writes a model in each format that has a provider and no sink.
#pragma once

#include "support/workbench.hpp"

namespace zt::testing {

// Writes the tensors into the bench's folder, and gives the path to open them by. They are dense,
// and of the types i8, i16, f32 and f64.
using SampleMaker = std::string (*)(const Workbench& bench, const Source& model);

// Null if the format has none.
SampleMaker find_sample_maker(std::string_view format);

}  // namespace zt::testing
