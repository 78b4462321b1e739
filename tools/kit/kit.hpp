// The vendor's tools: starting a plugin, and checking one.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace zt::kit {

// Writes a CMake project for a plugin that is named after `folder`, and gives the paths of its
// files. `kind` is layout, format, transform, recipe or runtime. InvalidInput if the folder exists
// and is not empty.
std::vector<std::string> new_plugin(const std::string& folder, std::string_view kind = "layout");

struct CheckOptions {
  std::vector<std::string> samples{};  // checkpoints that it is meant for, and URLs of its stores
  std::vector<std::string> plugins{};  // other plugins that it needs
  std::chrono::seconds patience{20};   // a step that takes longer is a hang
  std::vector<std::string> store_options{};  // SCHEME.NAME=VALUE
  std::string only{};  // of the steps after loading, run those whose name has this in it
  std::string keep{};  // a folder that keeps the files of each step with a finding
};

enum class Outcome : std::uint8_t { Passed, Failed, Skipped };

// "passed", "failed" or "skipped".
const char* to_string(Outcome outcome);

struct CheckResult {
  std::string name{};  // "exports", "acme.nf4/1: vectors" and so on
  Outcome outcome = Outcome::Passed;
  std::string detail{};  // what went wrong, or why it was skipped
};

// Tests a .so or .textproto in child processes, so a crash or a hang is one more failed result.
// It throws only if the file is missing or the checks cannot be started.
std::vector<CheckResult> check_plugin(const std::string& file, const CheckOptions& options = {});

}  // namespace zt::kit
