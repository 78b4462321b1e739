// Running a layout's code on buffers that show what it touches, and what it leaves untouched.
#pragma once

#include "kit/tool/fenced.hpp"
#include "zt/context.hpp"

namespace zt::kit {

// `context`, in which every buffer of that layout's callbacks is fenced. The two fences also differ
// in the bytes that an output starts with, in alignment, and in how a range is cut into calls. So
// sound code gives the same under both, and little else does.
Context with_guarded_layout(Context context, const std::string& id, Fence fence);

}  // namespace zt::kit
