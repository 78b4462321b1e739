// Finding the plugins of this folder.
#pragma once

#include "support/testing.hpp"

namespace zt::testing {

inline std::string test_plugin(const std::string& file) { return ZT_TEST_PLUGINS "/" + file; }

inline std::string content_of(const std::string& path) {
  const auto file = Store::open(path);
  std::string bytes(file->size(), '\0');
  file->read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

// A copy is a library of its own, which no earlier test has loaded.
inline std::string copy_plugin(const Scratch& scratch, const std::string& file,
                               std::string_view name) {
  return scratch.write(name, content_of(test_plugin(file)));
}

// broken.cpp with the fault of this name.
inline std::string broken_plugin(const Scratch& scratch, const std::string& fault) {
  return copy_plugin(scratch, "broken.so", fault + ".so");
}

}  // namespace zt::testing
