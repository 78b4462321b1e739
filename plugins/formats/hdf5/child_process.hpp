// A program that runs as a child of this process, and a socket to it.
#pragma once

#include <sys/types.h>

#include "zt/sdk/job.hpp"

namespace zt::hdf5 {

// Thrown when the child is found to have ended.
struct ChildEnded {
  std::optional<int> status;  // waitpid's; none if the host program reaps children itself
};

// The child's standard input is the socket, and its output goes nowhere. It inherits no other
// descriptor, no signal setting and no variable but LD_LIBRARY_PATH. Its one argument is this
// process's id. One thread at a time may call.
class ChildProcess {
 public:
  ChildProcess(const sdk::Job& job, const std::string& program);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Kills and reaps the child.
  ~ChildProcess();

  // Also false in a fork of the process that started it, which leaves it alone.
  bool running();

  // These wait for as long as the child runs and the job is not cancelled.
  void send(sdk::Bytes bytes);
  void receive(sdk::MutableBytes out);

 private:
  std::size_t transferred(ssize_t result);
  void reap(int options);
  void stop();

  sdk::Job job_;
  int socket_ = -1;
  pid_t pid_ = 0;  // 0 once the id may be another process's
  std::optional<int> status_;
};

}  // namespace zt::hdf5
