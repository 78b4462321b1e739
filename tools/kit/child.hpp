// Running a program that may crash or hang.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace zt::kit {

struct ChildResult {
  std::string report{};   // what it wrote to report_descriptor
  std::string printed{};  // the start of its standard output and standard error
  bool hung = false;      // it reported nothing for too long, and was killed
  int status = 0;         // as waitpid gives it
};

ChildResult run_child(std::vector<std::string> command, std::chrono::milliseconds patience);

}  // namespace zt::kit
