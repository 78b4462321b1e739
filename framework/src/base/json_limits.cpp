#include "base/json_limits.hpp"

#include <algorithm>
#include <charconv>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace zt {
namespace {

// The levels that a format may put around an attribute, which do not count as its depth.
constexpr std::size_t envelope = 3;

// The content of the string whose opening quote is just before `rest`.
std::string_view string_at(std::string_view rest) {
  std::size_t end = 0;
  while (end < rest.size() && rest[end] != '"') {
    end += rest[end] == '\\' ? 2 : 1;
  }
  return rest.substr(0, end);
}

// In UTF-8. Each half of a surrogate pair stands for two bytes.
std::size_t width_of_escape(std::string_view digits) {
  unsigned unit = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16);
  return unit < 0x80 ? 1 : unit < 0x800 || (unit >= 0xd800 && unit < 0xe000) ? 2 : 3;
}

std::size_t unescaped_length(std::string_view content) {
  std::size_t length = 0;
  for (std::size_t at = 0; (at = content.find('\\')) != std::string_view::npos;) {
    const bool numeric = content.substr(at).starts_with("\\u");
    length += at + (numeric ? width_of_escape(content.substr(at + 2, 4)) : 1);
    content.remove_prefix(std::min(at + (numeric ? 6 : 2), content.size()));
  }
  return length + content.size();
}

class Surveyor {
 public:
  Surveyor(const Limits& limits, JsonTags tags) : limits_(limits), tags_(tags) {}

  void survey(std::string_view text) {
    for (std::size_t at = 0; at < text.size(); ++at) {
      const char c = text[at];
      if (c == '"') {
        at += string(text.substr(at + 1)) + 1;
      } else if (c == '{' || c == '[') {
        open(c == '{');
      } else if (open_.empty()) {
        continue;
      } else if (c == '}' || c == ']') {
        open_.pop_back();
      } else if (c == ':' && open_.back().is_object) {
        count_key();
      } else if (c == ',' && !open_.back().is_object) {
        count_comma();
      }
    }
  }

 private:
  struct Container {
    bool is_object = false;
    std::uint64_t count = 0;  // of an object's keys, or an array's commas
  };

  std::size_t string(std::string_view rest) {
    last_string_ = string_at(rest);
    if (last_string_.size() > limits_.string_bytes) {
      check_limit(limits_, Limit::StringBytes, unescaped_length(last_string_),
                  "the length of a JSON string");
    }
    return last_string_.size();
  }

  void open(bool is_object) {
    // A tagged map takes three levels of JSON, and a tagged scalar one.
    const std::size_t levels = open_.size() - std::min(open_.size(), envelope);
    check_limit(limits_, Limit::Depth, tags_ == JsonTags::None ? levels : levels / 3,
                "the depth of JSON");
    open_.push_back({is_object});
  }

  void count_comma() {
    if (const std::uint64_t items = ++open_.back().count + 1; items > limits_.array_items) {
      check_limit(limits_, Limit::ArrayItems, items, "the length of a JSON array");
    }
  }

  // An object may as well list tensors as metadata; the host counts each apart later.
  void count_key() {
    // A table of tensors may have one entry of another kind, such as "__metadata__".
    if (open_.size() == 1 && last_string_.starts_with("__") && !passed_over_) {
      passed_over_ = true;
    } else if (const auto most = std::max(limits_.tensors, limits_.keys);
               ++open_.back().count > most) {
      fail(ErrorKind::LimitExceeded,
           "the count of keys in a JSON object is past the limit of {}; if you trust the file, "
           "raise it with --limit tensors=N, or with --limit keys=N where they are metadata",
           most);
    }
  }

  const Limits& limits_;
  JsonTags tags_;
  std::vector<Container> open_;
  std::string_view last_string_;
  bool passed_over_ = false;
};

}  // namespace

void check_json_limits(std::string_view text, const Limits& limits, JsonTags tags) {
  check_limit(limits, Limit::MetadataBytes, text.size(), "the size of the JSON");
  Surveyor(limits, tags).survey(text);
}

}  // namespace zt
