// The process's signals.
#pragma once

namespace zt::cli {

// SIGINT, SIGTERM and SIGHUP ask the work to stop; the same signal again ends the process at once.
// A closed pipe and a file size limit become errors of write().
void handle_signals();
bool interrupted();

}  // namespace zt::cli
