// How the plugin tool reports to `plugins check`.
//
//   plugin-tool check STEP FILE SCRATCH [--sample PATH | --url URL | --plugin FILE |
//                                        --option NAME=VALUE | --keep FOLDER]...
//
// runs one step, and writes lines of a tag and some text to a descriptor of their own, since a
// plugin may print. The step "load" names the further ones.
#pragma once

#include <string_view>

namespace zt::kit {

inline constexpr int report_descriptor = 3;
inline constexpr std::string_view first_step = "load";

enum class Tag : char {
  Begin = 'B',  // the name of a check, which the next result is about
  Input = 'I',  // what that check is about to try, which a failure or a crash then names
  Passed = 'P',
  Failed = 'F',   // the cause
  Skipped = 'S',  // the reason
  Step = 'N',     // a step to run later
  Done = 'D',     // the step ran to its end
};

}  // namespace zt::kit
