#include "console.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "display.hpp"
#include "signals.hpp"

namespace zt::cli {
namespace {

// Gives 0, or an errno. An interruption ends a write that has had to wait.
int write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd waiting{descriptor, POLLOUT, 0};
      poll(&waiting, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
    if (!text.empty() && interrupted()) {
      return EINTR;
    }
  }
  return 0;
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

Value describe(const Error& error) {
  const auto offset = error.offset();
  return Value::map({{"kind", to_string(error.kind())},
                     {"rule", text_or_null(printable(error.rule()))},
                     {"message", printable(error.what())},
                     {"path", text_or_null(error.path())},
                     {"tensor", text_or_null(error.tensor())},
                     {"offset", offset ? Value::integer(*offset) : Value()}});
}

}  // namespace

Console::Console()
    : on_terminal_(isatty(STDERR_FILENO) == 1), results_on_terminal_(isatty(STDOUT_FILENO) == 1) {}

void Console::print(std::string_view text) {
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

void Console::print_json(const Value& value) {
  print(to_json(value, {.indented = results_on_terminal_}) + '\n');
}

void Console::summarize(std::string_view text) {
  if (!quiet_) {
    print(text);
  }
}

void Console::warn(std::string_view message) {
  if (!quiet_) {
    tell("warning", message);
  }
}

void Console::show(const Progress& progress) {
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

void Console::report(const Error& error, bool json) {
  if (reader_gone_) {
    return;
  }
  const bool cites_rule = !error.rule().empty() && error.kind() != ErrorKind::InvalidInput;
  tell("error", cites_rule ? fmt::format("{} [{}]", error.what(), error.rule()) : error.what());
  if (json) {
    write_all(STDOUT_FILENO, to_json(Value::map({{"error", describe(error)}})) + '\n');
  }
}

void Console::tell(std::string_view level, std::string_view message) {
  const std::scoped_lock lock(mutex_);
  erase_bar();
  write_all(STDERR_FILENO, fmt::format("ztconvert: {}: {}\n", level, printable(message)));
}

void Console::erase_bar() {
  if (std::exchange(bar_shown_, false)) {
    write_all(STDERR_FILENO, "\r\x1b[K");
  }
}

}  // namespace zt::cli
