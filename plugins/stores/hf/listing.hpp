// One folder of a commit.
#pragma once

#include <map>
#include <string>

#include "zt/sdk/value.hpp"

namespace zt::hf {

struct Entry {
  std::uint64_t length = 0;
  bool large = false;  // it is kept outside Git, and is served from another host
  std::string hash{};  // in hex: a large file's SHA-256, or Git's SHA-1; empty if unknown
};

// By name. That of a folder ends in '/'.
using Listing = std::map<std::string, Entry, std::less<>>;

inline bool is_hash(std::string_view text, std::size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Empty unless the value is a hash of so many digits. Without access, the Hub gives asterisks.
inline std::string hash_in(const sdk::Value& value, std::size_t digits) {
  return value.is_text() && is_hash(value.as_text(), digits) ? std::string(value.as_text()) : "";
}

constexpr std::size_t sha1_digits = 40;
constexpr std::size_t sha256_digits = 64;

// Adds a file whose path is from the root, or the folder that leads to it. `folder` is empty or
// ends in '/'. A path outside it adds nothing.
inline void add_path(Listing& listing, std::string_view folder, std::string_view path,
                     Entry entry) {
  if (path.starts_with(folder) && path.size() > folder.size()) {
    path.remove_prefix(folder.size());
    listing.emplace(path.substr(0, std::min(path.find('/'), path.size() - 1) + 1),
                    std::move(entry));
  }
}

}  // namespace zt::hf
