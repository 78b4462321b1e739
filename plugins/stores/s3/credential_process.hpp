// Keys that a program of the user's prints. It may be slow, or prompt, so one run serves the whole
// process until the keys are about to expire.
#pragma once

#include "s3/signature.hpp"

namespace zt::s3 {

Credentials keys_from_process(const sdk::Job& job, const std::string& command, bool cancellable);
// The next call runs the command again, unless that has happened since it gave `expired`.
void discard_process_keys(const std::string& command, const Credentials& expired);

}  // namespace zt::s3
