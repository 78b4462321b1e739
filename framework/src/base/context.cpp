#include "base/context.hpp"

#include <sched.h>

#include <thread>

#include "base/fail.hpp"

namespace zt {
namespace {

// Each worker holds buffers, and past this many the disk or the memory bus is the limit anyway.
constexpr unsigned most_threads = 256;
// What a body of parallel_for holds is not known, so it is taken for a few MiB.
constexpr std::size_t most_parallel_bodies = 16;

thread_local bool inside_workers = false;

unsigned usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) {
    return static_cast<unsigned>(CPU_COUNT(&cores));
  }
  return std::thread::hardware_concurrency();
}

}  // namespace

void warn(const Context& context, std::string_view message) {
  static std::recursive_mutex one_at_a_time;
  if (context.warn) {
    const std::scoped_lock lock(one_at_a_time);
    context.warn(message);
  }
}

void check_cancelled(const Context& context) {
  if (context.cancelled && context.cancelled()) {
    fail(ErrorKind::Cancelled, "cancelled");
  }
}

void require_allowed(const Context& context, const Loss& loss) {
  if (loss.needs_consent && !is_allowed(context, loss.kind)) {
    fail({"allow_loss", loss.kind}, ErrorKind::Unsupported, "this would lose {}", loss.what);
  }
}

unsigned thread_count(const Context& context) {
  if (inside_workers) {
    return 1;
  }
  return std::clamp(context.threads != 0 ? context.threads : usable_cores(), 1U, most_threads);
}

void run_workers(unsigned workers, const std::function<void(unsigned)>& body) {
  std::mutex mutex;
  std::exception_ptr first_error;
  const auto run = [&](unsigned worker) {
    const bool before = std::exchange(inside_workers, inside_workers || workers > 1);
    try {
      body(worker);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      first_error = first_error ? first_error : std::current_exception();
    }
    inside_workers = before;
  };

  // One that gets no thread runs in wait().
  std::vector<std::future<void>> others;
  for (unsigned worker = 1; worker < workers; ++worker) {
    others.push_back(std::async(run, worker));
  }
  run(0);
  std::ranges::for_each(others, &std::future<void>::wait);
  if (first_error) {
    std::rethrow_exception(first_error);
  }
}

void parallel_for(const Context& context, std::size_t count,
                  const std::function<void(std::size_t)>& body) {
  std::atomic<std::size_t> next = 0;
  const auto workers = static_cast<unsigned>(
      std::min<std::size_t>({thread_count(context), most_parallel_bodies, count}));
  run_workers(workers, [&](unsigned /*worker*/) {
    try {
      for (std::size_t index = next++; index < count; index = next++) {
        check_cancelled(context);
        body(index);
      }
    } catch (...) {
      next = count;
      throw;
    }
  });
}

}  // namespace zt
