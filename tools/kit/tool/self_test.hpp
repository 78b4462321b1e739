// Holding a profile's code to its descriptor's vectors, and to the contracts of zt/abi/profile.h.
#pragma once

#include "zt/context.hpp"

namespace zt {

struct ProfileFinding {
  std::string check{};
  std::string failure{};  // empty if it passed
};

// Runs the known answers, round trips, truncated input, ranged against whole reads and many
// threads, as far as the profile has code for them. Faulty code may crash or hang the caller.
std::vector<ProfileFinding> test_profile(const Context& context, std::string_view id);

}  // namespace zt
