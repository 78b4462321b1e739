// The checks of whatever edits a model: a transform, or the steps of a runtime.
#pragma once

#include "kit/tool/model_runs.hpp"
#include "zt/transform.hpp"

namespace zt::kit {

// Fails unless the result is valid, is the same for any threads and any ranges, and reads only the
// tensors that it declares. Gives that result.
Source check_result(const ModelRuns& runs, const Model& model, const Transforms& transforms);

// Whether the two have the same attributes and attachments.
bool have_same_metadata(const Catalog& a, const Catalog& b);

}  // namespace zt::kit
