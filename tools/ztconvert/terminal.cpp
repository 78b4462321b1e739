#include "terminal.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>

#include "arguments.hpp"
#include "display.hpp"
#include "signals.hpp"

namespace zt::cli {
namespace {

// False if the descriptor stays full after the user has asked to stop. The signal may go to any
// thread, so it is looked for between waits.
bool wait_for_room(int descriptor) {
  constexpr int milliseconds = 50;
  pollfd waiting{descriptor, POLLOUT, 0};
  while (poll(&waiting, 1, milliseconds) <= 0) {
    if (interrupted()) {
      return false;
    }
  }
  return true;
}

// The most that can be written without blocking, once there is room.
std::size_t safe_length(int descriptor) {
  const int capacity = fcntl(descriptor, F_GETPIPE_SZ);
  int queued = 0;
  if (capacity < 0 || ioctl(descriptor, FIONREAD, &queued) != 0) {
    return SIZE_MAX;
  }
  // A pipe holds pages, and what is queued may fill its first and last only in part.
  return static_cast<std::size_t>(std::max(capacity - queued - (2 * PIPE_BUF), PIPE_BUF));
}

// Gives 0, or an errno.
int write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    if (!wait_for_room(descriptor)) {
      return EINTR;
    }
    const ssize_t written =
        write(descriptor, text.data(), std::min(text.size(), safe_length(descriptor)));
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
      return errno;
    }
    if (written > 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    }
  }
  return 0;
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string message_of(const Error& error) {
  std::string message(error.description());
  for (const Remedy& remedy : error.remedies()) {
    std::string flag = remedy.option == "input_options"    ? "-i"
                       : remedy.option == "output_options" ? "-o"
                                                           : "--" + remedy.option;
    std::ranges::replace(flag, '_', '-');
    message += fmt::format("{} {}{}{}", &remedy == error.remedies().data() ? "; pass" : " or", flag,
                           remedy.value.empty() ? "" : " ", remedy.value);
  }
  return message;
}

Value describe_error(const Error& error) {
  const auto offset = error.offset();
  return Value::map({{"kind", to_string(error.kind())},
                     {"rule", text_or_null(printable(error.rule()))},
                     {"message", printable(message_of(error))},
                     {"option", text_or_null(error.option())},
                     {"value", text_or_null(error.value())},
                     {"path", text_or_null(error.path())},
                     {"tensor", text_or_null(error.tensor())},
                     {"offset", offset ? Value::integer(*offset) : Value()}});
}

Terminal::Terminal()
    : on_terminal_(isatty(STDERR_FILENO) == 1), results_on_terminal_(isatty(STDOUT_FILENO) == 1) {}

void Terminal::print(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  erase_bar();
  const int code = write_all(STDOUT_FILENO, text);
  if (code == 0) {
    return;
  }
  if (code == EINTR) {
    throw Error(ErrorKind::Cancelled, "interrupted");
  }
  reader_gone_ = code == EPIPE;
  throw Error(ErrorKind::Io,
              "cannot write to standard output: " + std::generic_category().message(code));
}

void Terminal::print_text(std::string_view text) {
  while (results_on_terminal_ && !text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    print(printable(line) + '\n');
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  print(text);
}

void Terminal::print_json(const Value& value) {
  print(to_json(value, {.indented = results_on_terminal_}) + '\n');
}

void Terminal::summarize(std::string_view text) {
  if (!quiet_) {
    print(text);
  }
}

void Terminal::warn(std::string_view message) {
  if (!quiet_) {
    tell("warning", message);
  }
  const std::scoped_lock lock(mutex_);
  warnings_.emplace_back(message);
}

std::vector<std::string> Terminal::warnings() {
  const std::scoped_lock lock(mutex_);
  return warnings_;
}

void Terminal::show(const Progress& progress) {
  if (quiet_ || !on_terminal_) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (!bar_.advance(progress, ProgressBar::Clock::now())) {
    return;
  }
  write_all(STDERR_FILENO, '\r' + bar_.line(terminal_width()) + "\x1b[K");
  bar_shown_ = true;
  if (progress.done >= progress.total) {
    erase_bar();
  }
}

bool Terminal::cancelled() { return interrupted(); }

void Terminal::report(const Error& error, bool json) {
  if (reader_gone_) {
    return;
  }
  const bool cites_rule = !error.rule().empty() && error.rule() != usage_rule;
  tell("error",
       cites_rule ? fmt::format("{} [{}]", message_of(error), error.rule()) : message_of(error));
  if (json) {
    write_all(STDOUT_FILENO, to_json(Value::map({{"error", describe_error(error)}})) + '\n');
  }
}

void Terminal::tell(std::string_view level, std::string_view message) {
  const std::scoped_lock lock(mutex_);
  erase_bar();
  write_all(STDERR_FILENO, fmt::format("ztconvert: {}: {}\n", level, printable(message)));
}

void Terminal::erase_bar() {
  if (std::exchange(bar_shown_, false)) {
    write_all(STDERR_FILENO, "\r\x1b[K");
  }
}

}  // namespace zt::cli
