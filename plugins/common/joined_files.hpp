// Finds a second model file after the end of a first, as `cat` leaves it.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "zt/sdk/file.hpp"

namespace zt::common {

// By the length of a header and the start of a JSON object, since the format has no magic.
inline bool starts_safetensors(const sdk::File& file, std::uint64_t offset) {
  constexpr std::uint64_t largest_header = 100'000'000;
  std::uint64_t length = 0;
  std::array<char, sizeof length + 32> start{};
  const std::size_t size = std::min<std::uint64_t>(file.length() - offset, start.size());
  file.read(offset, std::as_writable_bytes(std::span(start).first(size)));
  std::memcpy(&length, start.data(), sizeof length);
  std::string marks(start.begin() + sizeof length, start.end());
  std::erase_if(marks, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  return length >= 2 && length <= largest_header &&
         (marks.starts_with("{\"") || marks.starts_with("{}"));
}

// `offset` is where the file should end.
inline void refuse_joined_files(const sdk::File& file, std::uint64_t offset) {
  std::string magic(4, '\0');
  if (offset >= file.length() || file.length() - offset < magic.size()) {
    return;
  }
  file.read(offset, std::as_writable_bytes(std::span(magic)));
  if (magic == "GGUF" || starts_safetensors(file, offset)) {
    sdk::fail(ZT_ERROR_MALFORMED, "another ", magic == "GGUF" ? "GGUF" : "Safetensors",
              " file starts at byte ", offset,
              ": several files were joined, as with cat, and the originals are needed; keep them "
              "side by side under their own names, and name one of them");
  }
}

}  // namespace zt::common
