// Standard output for results, and standard error for the rest.
#pragma once

#include <atomic>
#include <mutex>

#include "console.hpp"
#include "progress.hpp"
#include "zt/error.hpp"

namespace zt::cli {

// With its remedies as flags.
std::string message_of(const Error& error);

// The "error" of a failure under --json.
Value describe_error(const Error& error);

class Terminal final : public Console {
 public:
  Terminal();

  void set_quiet(bool quiet) { quiet_ = quiet; }

  void print(std::string_view text) override;
  void print_text(std::string_view text) override;
  void print_json(const Value& value) override;
  void summarize(std::string_view text) override;
  void warn(std::string_view message) override;
  std::vector<std::string> warnings() override;
  void show(const Progress& progress) override;
  bool cancelled() override;
  // Never throws. Says nothing if whoever read the results has gone.
  void report(const Error& error, bool json);

 private:
  void tell(std::string_view level, std::string_view message);
  void erase_bar();

  std::mutex mutex_;
  ProgressBar bar_;
  std::vector<std::string> warnings_;
  bool on_terminal_;
  bool results_on_terminal_;
  bool quiet_ = false;
  bool bar_shown_ = false;
  std::atomic<bool> reader_gone_ = false;
};

}  // namespace zt::cli
