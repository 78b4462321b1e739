// Acting on a Context: limits, options, warnings, consent, cancellation and threads.
#pragma once

#include <algorithm>
#include <future>

#include "zt/abi/base.h"
#include "zt/context.hpp"

namespace zt {

inline const Vocabulary& vocabulary_of(const Context& context) {
  return context.vocabulary ? *context.vocabulary : context.plugins.vocabulary();
}

using Limit = std::uint64_t Limits::*;
std::uint64_t limit_of(const Limits& limits, Limit limit);
// LimitExceeded, with the remedy that raises the limit. `what` names the thing that was counted.
void check_limit(const Limits& limits, Limit limit, std::uint64_t amount, std::string_view what);

void warn(const Context& context, std::string_view message);
void check_cancelled(const Context& context);
inline bool is_allowed(const Context& context, std::string_view loss_kind) {
  return std::ranges::count(context.allowed_losses, loss_kind) != 0;
}
// Unsupported, naming the option, unless the loss needs no consent or has it.
void require_allowed(const Context& context, const Loss& loss);

// The threads that a parallel call would use: 1 inside another.
unsigned thread_count(const Context& context);
// Calls body(worker) once on each of `workers` threads, this one among them. Rethrows the first
// error once all have returned.
void run_workers(unsigned workers, const std::function<void(unsigned)>& body);
// As zt_job_api.parallel_for.
void parallel_for(const Context& context, std::size_t count,
                  const std::function<void(std::size_t)>& body);

// Runs `body` at the first get(), from any thread. Every later one has that result or failure.
template <class Body>
auto lazily(Body body) {
  return std::async(std::launch::deferred, std::move(body)).share();
}

struct OptionInfo {
  std::string name{};
  zt_option_type type = ZT_OPTION_TEXT;
  std::optional<std::string> default_value{};
  std::string help{};
  std::vector<std::string> choices{};
  bool repeats = false;
  std::string minimum{};  // empty: none
  std::string maximum{};
};

// The map that zt_job_api.options documents. A bad value, or a name that is not declared, is
// misuse. `owner` is for the message: "the zt writer".
Value resolve_options(std::span<const OptionInfo> declared, const Options& given,
                      std::string_view owner);

// Removes the options whose names start with `prefix`, and gives them without it.
Options take_options(Options& options, std::string_view prefix);

}  // namespace zt
