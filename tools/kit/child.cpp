#include "kit/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "kit/protocol.hpp"
#include "zt/error.hpp"

namespace zt::kit {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t most_printed = 2000;
constexpr int poll_milliseconds = 20;

[[noreturn]] void fail_to_start(const std::string& program, int code) {
  throw Error(ErrorKind::Io, "cannot start " + program + ": " +
                                 std::generic_category().message(code) +
                                 "; it is installed with the library");
}

class Pipe {
 public:
  Pipe() {
    if (::pipe2(ends_.data(), O_CLOEXEC) != 0) {
      fail_to_start("the plugin tool", errno);
    }
    ::fcntl(read_end(), F_SETFL, O_NONBLOCK);
  }
  ~Pipe() {
    ::close(read_end());
    ::close(write_end());
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  int read_end() const { return ends_[0]; }
  int write_end() const { return ends_[1]; }

  // What is there now. One read empties a pipe of the usual size.
  std::string take() const {
    std::string text(std::size_t{1} << 16, '\0');
    text.resize(std::max<ssize_t>(::read(read_end(), text.data(), text.size()), 0));
    return text;
  }

 private:
  std::array<int, 2> ends_{};
};

pid_t spawn(std::vector<std::string>& command, const Pipe& report, const Pipe& output) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) {
    arguments[i] = command[i].data();
  }
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.write_end(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, output.write_end(), STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, report.write_end(), report_descriptor);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int code =
      ::posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code != 0) {
    fail_to_start(command.front(), code);
  }
  return child;
}

}  // namespace

ChildResult run_child(std::vector<std::string> command, std::chrono::milliseconds patience) {
  const Pipe report;
  const Pipe output;
  const pid_t child = spawn(command, report, output);
  ChildResult result;
  Clock::time_point last_news = Clock::now();
  for (bool ended = false; !ended;) {
    std::array<pollfd, 2> pipes = {
        {{report.read_end(), POLLIN, 0}, {output.read_end(), POLLIN, 0}}};
    ::poll(pipes.data(), pipes.size(), poll_milliseconds);
    ended = ::waitpid(child, &result.status, WNOHANG) != 0;
    result.printed += output.take().substr(0, most_printed - result.printed.size());
    if (const std::string news = report.take(); !news.empty()) {
      result.report += news;
      last_news = Clock::now();
    } else if (!ended && Clock::now() - last_news > patience) {
      result.hung = true;
      ::kill(child, SIGKILL);
    }
  }
  return result;
}

}  // namespace zt::kit
