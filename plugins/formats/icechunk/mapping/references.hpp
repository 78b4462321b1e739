// Virtual chunks that point into the files of a model.
#pragma once

#include "icechunk/format/manifest.hpp"
#include "zt/sdk/sink.hpp"

namespace zt::icechunk {

// Refuses a model with a part that a virtual reference cannot describe.
void expect_referable(const sdk::Model& model);
// `range` is within the part.
VirtualChunk refer_to(const sdk::Part& part, ByteRange range);
// The file's URL as the library writes it when it looks for a container: without escapes.
std::string container_url(const sdk::File& file);

// A recorded time is in whole seconds, so it cannot tell a file from its successor of a moment
// later. This waits until it can: two seconds at most, and only after a file that new.
void wait_until_mtime_is_stable(const sdk::Model& model);

}  // namespace zt::icechunk
