// Standard output for results, and standard error for the rest.
#pragma once

#include <atomic>
#include <mutex>

#include "progress.hpp"
#include "zt/error.hpp"

namespace zt::cli {

// With its remedies as flags.
std::string message_of(const Error& error);

// The "error" of a failure under --json.
Value describe_error(const Error& error);

// Safe from many threads.
class Console {
 public:
  Console();

  void set_quiet(bool quiet) { quiet_ = quiet; }

  // Results, as they are: the caller has made names printable. Io if they cannot be written.
  void print(std::string_view text);
  // Exactly, unless it goes to a terminal, where each line is made printable.
  void print_text(std::string_view text);
  void print_json(const Value& value);
  // A result that --quiet leaves out.
  void summarize(std::string_view text);

  void warn(std::string_view message);
  // All so far, also those that --quiet kept from the terminal.
  std::vector<std::string> warnings();
  // Draws the progress bar, on a terminal.
  void show(const Progress& progress);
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
