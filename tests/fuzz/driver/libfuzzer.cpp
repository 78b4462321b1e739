// zt_fuzz                              lists each target with its sources
// zt_fuzz --target=NAME --seeds=DIR    writes the target's seeds there
// zt_fuzz --target=NAME ARGUMENT...    runs libFuzzer, which passes over flags with two dashes

// The suites' builders assert with doctest.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <fstream>
#include <iostream>

#include "fuzz/targets/harness.hpp"

namespace zt::fuzz {
namespace {

// libFuzzer passes nothing from one of its two calls to the other.
const Target* chosen = nullptr;

std::string flag(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) {
      return std::string(argument.substr(prefix.size()));
    }
  }
  return {};
}

bool write_seeds(const std::string& folder) {
  std::size_t number = 0;
  for (const std::string& seed : chosen->seeds()) {
    std::ofstream file(folder + "/seed-" + std::to_string(number++), std::ios::binary);
    if (!(file << seed << std::flush)) {
      std::cerr << "cannot write in " << folder << '\n';
      return false;
    }
  }
  return true;
}

void initialize(std::span<char*> arguments) {
  const std::string name = flag(arguments, "--target=");
  const auto found = std::ranges::find(targets(), name, &Target::name);
  if (found == targets().end()) {
    for (const Target& target : targets()) {
      std::cout << target.name << ' ' << target.sources << '\n';
    }
    std::exit(arguments.size() == 1 ? 0 : 2);
  }
  chosen = &*found;
  static doctest::Context assertions;
  assertions.setAsDefaultForAssertsOutOfTestCases();
  // The plugins must be loaded before libFuzzer counts the edges.
  context();
  if (const std::string folder = flag(arguments, "--seeds="); !folder.empty()) {
    std::exit(write_seeds(folder) ? 0 : 1);
  }
}

}  // namespace
}  // namespace zt::fuzz

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  zt::fuzz::initialize({*arguments, static_cast<std::size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  zt::fuzz::run(*zt::fuzz::chosen, {reinterpret_cast<const char*>(data), size});
  return 0;
}
