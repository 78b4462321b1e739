#include "hdf5/child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

namespace zt::hdf5 {
namespace {

constexpr timeval cancellation_poll{.tv_sec = 0, .tv_usec = 20'000};

[[noreturn]] void fail_start(const std::string& program, int code) {
  sdk::fail(code == ENOENT ? ZT_ERROR_PLUGIN : ZT_ERROR_IO, "cannot start ", program, ": ",
            std::generic_category().message(code));
}

// Gives 0 or an errno. The host has threads, so a fork could not safely run any code of ours.
int spawn(std::string program, int socket, pid_t& pid) {
  std::string parent = std::to_string(::getpid());
  const std::array<char*, 3> arguments = {program.data(), parent.data(), nullptr};
  const char* libraries = std::getenv("LD_LIBRARY_PATH");
  std::string variable = sdk::concat("LD_LIBRARY_PATH=", libraries != nullptr ? libraries : "");
  const std::array<char*, 2> environment = {variable.data(), nullptr};

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  // In a process group of its own, it is spared the terminal's Ctrl-C, which is for the host.
  ::posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  const bool prepared =
      ::posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO) == 0 &&
      ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
      ::posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO) == 0 &&
      ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) == 0;
  const int code = prepared ? ::posix_spawn(&pid, program.c_str(), &actions, &attributes,
                                            arguments.data(), environment.data())
                            : ENOMEM;
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  return code;
}

}  // namespace

ChildProcess::ChildProcess(const sdk::Job& job, const std::string& program) : job_(job) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_start(program, errno);
  }
  socket_ = ends[0];
  for (const int timeout : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(socket_, SOL_SOCKET, timeout, &cancellation_poll, sizeof cancellation_poll);
  }
  const int code = spawn(program, ends[1], pid_);
  ::close(ends[1]);
  if (code != 0) {
    ::close(socket_);
    fail_start(program, code);
  }
}

ChildProcess::~ChildProcess() {
  stop();
  ::close(socket_);
}

bool ChildProcess::running() {
  reap(WNOHANG);
  return pid_ != 0;
}

void ChildProcess::send(sdk::Bytes bytes) {
  while (!bytes.empty()) {
    bytes = bytes.subspan(transferred(::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL)));
  }
}

void ChildProcess::receive(sdk::MutableBytes out) {
  while (!out.empty()) {
    out = out.subspan(transferred(::recv(socket_, out.data(), out.size(), 0)));
  }
}

std::size_t ChildProcess::transferred(ssize_t result) {
  if (result > 0) {
    return static_cast<std::size_t>(result);
  }
  const bool waiting = result < 0 && (errno == EAGAIN || errno == EINTR);
  job_.check_cancelled();
  // The socket outlives the child if another thread forked while this process held both ends.
  if (waiting && running()) {
    return 0;
  }
  stop();
  throw ChildEnded{status_};
}

void ChildProcess::reap(int options) {
  if (pid_ == 0) {
    return;
  }
  int status = 0;
  const auto found = TEMP_FAILURE_RETRY(::waitpid(pid_, &status, options));
  if (found > 0) {
    status_ = status;
  }
  if (found != 0) {
    pid_ = 0;
  }
}

void ChildProcess::stop() {
  if (running()) {
    ::kill(pid_, SIGKILL);
    reap(0);
  }
}

}  // namespace zt::hdf5
