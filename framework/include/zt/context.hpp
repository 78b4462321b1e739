// What every operation takes from its caller. The library itself prints nothing.
#pragma once

#include <functional>

#include "zt/limits.hpp"
#include "zt/plugins.hpp"

namespace zt {

// NAME=VALUE pairs for a format, a store or a profile, as a user spells them.
using Options = std::vector<std::pair<std::string, std::string>>;

struct Progress {
  std::string_view task;   // "writing", "verifying" and the like
  std::uint64_t done = 0;  // bytes
  std::uint64_t total = 0;
};

// Callbacks may come from any thread, until all that was opened with the context is gone.
struct Context {
  Plugins plugins{};
  std::optional<Vocabulary> vocabulary{};  // instead of the plugins'
  Limits limits{};
  unsigned threads = 0;  // 0: one for each core that the process may use

  std::vector<std::string> allowed_urls{};    // prefixes of URLs that a checkpoint may name
  std::vector<std::string> allowed_losses{};  // Loss::kind

  std::function<void(std::string_view)> warn{};     // one call at a time
  std::function<void(const Progress&)> progress{};  // one call at a time
  std::function<bool()> cancelled{};                // polled; true ends the work as Cancelled
};

}  // namespace zt
