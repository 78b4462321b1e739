// Says what an input is that we do not read, and what to do with it.
#pragma once

#include "zt/sdk/provider.hpp"

namespace zt::downloads {

// As zt_provider.recognize.
std::string recognize(const sdk::Job& job, const sdk::Input& input, zt_suspicion suspicion);

}  // namespace zt::downloads
