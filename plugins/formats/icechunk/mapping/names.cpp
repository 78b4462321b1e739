#include "icechunk/mapping/names.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace zt::icechunk {
namespace {

// No other name gives this, since a '%' of its own is escaped.
constexpr std::string_view empty_name = "%";
// Each segment is a group that repeats the path so far.
constexpr std::ptrdiff_t most_segments = 64;

bool is_reserved(std::string_view segment) {
  constexpr auto files =
      std::to_array<std::string_view>({"zarr.json", ".zarray", ".zattrs", ".zgroup", ".zmetadata"});
  return segment.starts_with("__") || segment.find_first_not_of('.') == std::string_view::npos ||
         std::ranges::count(files, segment) != 0;
}

bool is_special(unsigned char byte) {
  return byte < 0x20 || byte == 0x7f || byte == '%' || byte == '/' || byte == '\\';
}

}  // namespace

std::string escape(std::string_view name) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string segment(name.empty() ? empty_name : "");
  for (bool must_escape = is_reserved(name); !name.empty(); must_escape = false) {
    const auto byte = static_cast<unsigned char>(name[0]);
    const std::size_t length = utf8_length(name);
    if (must_escape || length == 0 || is_special(byte)) {
      segment += {'%', digits[byte >> 4], digits[byte & 15]};
      name.remove_prefix(1);
    } else {
      segment += name.substr(0, length);
      name.remove_prefix(length);
    }
  }
  return segment;
}

std::string unescape(std::string_view text) {
  std::string name;
  if (text == empty_name) {
    return name;
  }
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape =
        text.size() >= 3 && text[0] == '%' &&
        std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    name += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return name;
}

Path path_of(std::string_view name, const std::unordered_set<std::string_view>& all_names) {
  if (std::ranges::count(name, '/') >= most_segments) {
    return Path() / escape(name);
  }
  std::string nested;
  for (std::size_t begin = 0; begin <= name.size();) {
    const std::size_t end = std::min(name.find('/', begin), name.size());
    if (end == begin || (end < name.size() && all_names.contains(name.substr(0, end)))) {
      return Path() / escape(name);
    }
    nested += '/' + escape(name.substr(begin, end - begin));
    begin = end + 1;
  }
  return Path(nested);
}

}  // namespace zt::icechunk
