// One call from Python: the command's request, with Python in the place of the terminal.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <chrono>
#include <mutex>

#include "request.hpp"

namespace zt::python {

namespace nb = nanobind;

// Runs `work` without the GIL, while this thread runs Python's signal handlers. If one raises, as
// on Ctrl-C, `stop` is set, and that exception follows once the work has ended.
void run_interruptibly(std::atomic<bool>& stop, const std::function<void()>& work);

// Whatever was opened through it must not outlive it.
class Call final : public cli::Console {
 public:
  // `words` is a command line. `progress` is None, or takes the bytes done and the total.
  Call(const nb::list& words, const nb::list& plugin_folders, nb::object progress);

  const cli::Request& request() const { return *request_; }
  // As run_interruptibly(). It then raises what a callback raised, and issues the warnings.
  void run(const std::function<void()>& work);
  // As run(), but in this thread: signals wait until the work has ended.
  void run_briefly(const std::function<void()>& work);
  // From the work's threads: runs `callback` with the GIL. If it raises, the work ends.
  void call_back(const std::function<void()>& callback);
  // Passes to Python's `warnings` those that it has not had yet.
  void issue_warnings();
  // What the command would have printed as JSON.
  const Value& result() const { return result_; }

  void print(std::string_view /*text*/) override {}
  void print_text(std::string_view /*text*/) override {}
  void summarize(std::string_view /*text*/) override {}
  void print_json(const Value& value) override { result_ = value; }
  void warn(std::string_view message) override;
  std::vector<std::string> warnings() override;
  void show(const Progress& progress) override;
  bool cancelled() override { return stop_; }
  std::vector<std::string> plugin_folders() override { return plugin_folders_; }

 private:
  std::vector<std::string> plugin_folders_;
  nb::object progress_;
  std::chrono::steady_clock::time_point next_progress_{};
  std::atomic<bool> stop_ = false;
  std::exception_ptr raised_;  // guarded by the GIL
  std::mutex mutex_;
  std::vector<std::string> warnings_;
  std::size_t issued_ = 0;  // guarded by the GIL
  Value result_;
  cli::Arguments arguments_;
  std::optional<cli::Request> request_;
};

}  // namespace zt::python
