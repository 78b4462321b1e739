// The regular expressions with which settings name modules.
#pragma once

#include <functional>
#include <string>

namespace zt::lift {

// Whether a name starts with a match, as in Python's re.match.
using Pattern = std::function<bool(const std::string& name)>;

Pattern compile_pattern(const std::string& text);

}  // namespace zt::lift
