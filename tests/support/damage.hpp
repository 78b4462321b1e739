// Builds small files by hand, and damages them.
#pragma once

#include "support/workbench.hpp"

namespace zt::testing {

inline std::string little(std::uint64_t number, std::size_t width) {
  return bytes_of(std::vector{number}).substr(0, width);
}

// Opens and reads every tensor. False if that is refused, which must be for a stated reason.
inline bool reads_whole(const Workbench& bench, std::string_view name, std::string_view bytes) {
  constexpr std::uint64_t largest = 1U << 20;
  try {
    const Source source = bench.open_bytes(name, bytes);
    for (const TensorInfo& tensor : source.catalog().tensors) {
      if (!tensor.parts.empty() && tensor.parts[0].length <= largest) {
        bytes_of(source, tensor.name);
      }
    }
    return true;
  } catch (const Error& error) {
    CHECK_MESSAGE(error.kind() != ErrorKind::Plugin, error.what());
    return false;
  }
}

// Every cut is refused, and no changed byte is a crash or a hang.
inline void check_damage(std::string_view name, const std::string& sound) {
  const Workbench bench;
  REQUIRE(reads_whole(bench, name, sound));
  for (std::size_t at = 0; at < sound.size(); ++at) {
    CAPTURE(at);
    CHECK_FALSE(reads_whole(bench, name, sound.substr(0, at)));
    for (const int mask : {0x01, 0xff}) {
      std::string changed = sound;
      changed[at] = static_cast<char>(changed[at] ^ mask);
      reads_whole(bench, name, changed);
    }
  }
}

}  // namespace zt::testing
