// Acting on a Context.
#pragma once

#include <algorithm>
#include "zt/context.hpp"

namespace zt {

inline const Vocabulary& vocabulary_of(const Context& context) {
  return context.vocabulary ? *context.vocabulary : context.plugins.vocabulary();
}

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

}  // namespace zt
