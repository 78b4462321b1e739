// The path of a node in the hierarchy.
#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace zt::icechunk {

// The length of the UTF-8 character that `text` starts with, or 0 if there is none.
std::size_t utf8_length(std::string_view text);
// Icechunk's library refuses a whole file for one string that is not.
bool is_utf8(std::string_view text);

// Absolute and normal: no empty segment, no "." and no "..". Ordered by its bytes, as the nodes of
// a snapshot are. The default is the root.
class Path {
 public:
  Path() = default;
  // Malformed unless `text` is such a path.
  explicit Path(std::string text);

  const std::string& text() const { return text_; }
  // Without the leading slash.
  std::string_view relative() const { return std::string_view(text_).substr(1); }
  bool is_root() const { return text_.size() == 1; }
  // The root is its own parent.
  Path parent() const;
  Path operator/(std::string_view segments) const;

  auto operator<=>(const Path&) const = default;

 private:
  std::string text_ = "/";
};

}  // namespace zt::icechunk
