// Running the built command as a user would.
#pragma once

#include <sys/types.h>

#include "support/testing.hpp"

namespace zt::testing {

using Words = std::vector<std::string>;

inline constexpr const char* command_path = ZT_BUILD_DIR "/bin/ztconvert";
inline constexpr const char* sample_path = ZT_BUILD_DIR "/sample.gguf";

struct Outcome {
  int status = 0;  // the exit status, or minus the signal
  std::string out{};
  std::string err{};

  Value json() const;
};

struct Launch {
  std::string program = command_path;
  // Descriptors in place of those that are captured. The Process closes them.
  int out = -1;
  int err = -1;
  std::uint64_t file_size_limit = 0;
  std::uint64_t open_files_limit = 0;
};

// It runs in `folder`.
class Process {
 public:
  Process(const Scratch& folder, Words arguments, const Launch& launch = {});

  void signal(int number) const;
  Outcome wait() const;

 private:
  Scratch captured_;
  pid_t id_;
};

inline Outcome run(const Scratch& folder, const Words& arguments, const Launch& launch = {}) {
  return Process(folder, arguments, launch).wait();
}
// The test fails unless it exits with 0.
Outcome succeed(const Scratch& folder, const Words& arguments);

// Until the other end is closed. It closes the descriptor.
std::string drain(int descriptor);
// Writes a model as `name`, and gives the name.
std::string save(const Scratch& folder, const std::string& name, const Catalog& catalog);

}  // namespace zt::testing
