#include "common/runtime/names.hpp"

#include <absl/strings/ascii.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>

#include "common/shards.hpp"

namespace zt::common {

bool glob_matches(std::string_view glob, std::string_view name) {
  return fnmatch(std::string(glob).c_str(), std::string(name).c_str(), 0) == 0;
}

bool any_glob_matches(std::string_view globs, std::string_view name) {
  while (!globs.empty()) {
    if (glob_matches(take_word(globs, ' '), name)) {
      return true;
    }
  }
  return false;
}

std::string_view take_word(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

std::optional<std::uint64_t> take_number(std::string_view& text) {
  const std::string_view segment = text.substr(0, text.find('.'));
  const char* const end = segment.data() + segment.size();
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(segment.data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    return std::nullopt;
  }
  text.remove_prefix(segment.size());
  return number;
}

std::string whole_file_name(std::string_view path) {
  std::string name(path.substr(path.rfind('/') + 1));
  absl::AsciiStrToLower(&name);
  if (const std::size_t at = name.rfind(".index."); at < name.size() && name.ends_with(".json")) {
    const std::string variant = name.substr(at + 6, name.size() - at - 11);
    name.resize(at);
    return name.insert(std::min(name.rfind('.'), at), variant);
  }
  const auto shard = ShardName::parse(name);
  return shard ? shard->head + shard->tail : name;
}

}  // namespace zt::common
