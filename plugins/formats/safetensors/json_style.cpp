#include "safetensors/json_style.hpp"

#include <algorithm>
#include <array>

#include "zt/sdk/hints.hpp"

namespace zt::safetensors {
namespace {

constexpr std::string_view white = " \t\r\n";
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::size_t npos = std::string_view::npos;
constexpr std::size_t longest_feature = 64;

constexpr auto features = std::to_array<std::pair<const char*, std::string JsonStyle::*>>({
    {"lead", &JsonStyle::lead},
    {"colon", &JsonStyle::colon},
    {"comma", &JsonStyle::comma},
    {"newline", &JsonStyle::newline},
    {"indent", &JsonStyle::indent},
    {"tail", &JsonStyle::tail},
});

// Where the string that opens at `quote` has ended.
std::size_t string_end(std::string_view text, std::size_t quote) {
  std::size_t at = quote + 1;
  while (at < text.size() && text[at] != '"') {
    at += text[at] == '\\' ? 2 : 1;
  }
  return std::min(at + 1, text.size());
}

// The first `mark` that is in no string.
std::size_t find_mark(std::string_view text, char mark) {
  std::size_t at = 0;
  while (at < text.size() && text[at] != mark) {
    at = text[at] == '"' ? string_end(text, at) : at + 1;
  }
  return at < text.size() ? at : npos;
}

std::string_view whitespace_after(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at + 1);
  return rest.substr(0, rest.find_first_not_of(white));
}

// Whether a character beyond ASCII is escaped; nothing if the text has none either way.
std::optional<bool> escapes(std::string_view text) {
  if (std::any_of(text.begin(), text.end(), [](char c) { return (c & 0x80) != 0; })) {
    return false;
  }
  for (std::size_t at = text.find('\\'); at != npos; at = text.find('\\', at + 2)) {
    const std::string_view escape = text.substr(at + 1, 4);
    if (escape.starts_with('u') && escape >= "u008") {
      return true;
    }
  }
  return std::nullopt;
}

// What is left of a feature without its white space, which is all that a hint may change.
std::string_view core_of(std::string_view feature) {
  const std::size_t first = feature.find_first_not_of(white);
  return first == npos ? "" : feature.substr(first, feature.find_last_not_of(white) + 1 - first);
}

}  // namespace

JsonStyle JsonStyle::of(std::string_view text, const JsonStyle& usual) {
  JsonStyle style = usual;
  const std::size_t open = text.find('{');
  style.marked = text.starts_with(byte_order_mark);
  style.lead = text.substr(0, open).substr(style.marked ? byte_order_mark.size() : 0);
  style.tail = text.substr(text.rfind('}') + 1);
  style.ascii = escapes(text.substr(open)).value_or(usual.ascii);
  if (const std::size_t colon_at = find_mark(text, ':'); colon_at != npos) {
    const std::size_t key_end = text.find_last_not_of(white, colon_at - 1) + 1;
    style.colon =
        sdk::concat(text.substr(key_end, colon_at + 1 - key_end), whitespace_after(text, colon_at));
    const std::string_view opening = whitespace_after(text, open);
    const std::size_t line = opening.rfind('\n');
    style.newline = line == npos ? "" : opening.substr(0, line + 1);
    style.indent = line == npos ? "" : opening.substr(line + 1);
  }
  if (const std::size_t comma_at = find_mark(text, ','); comma_at != npos) {
    const std::string_view after = whitespace_after(text, comma_at);
    style.comma = after.substr(0, after.find_first_of("\r\n"));
  }
  return style;
}

JsonStyle JsonStyle::from_hint(const sdk::Value& hint, const JsonStyle& usual) {
  JsonStyle style = usual;
  for (const auto& [name, feature] : features) {
    const std::string wanted = sdk::text_or(hint[name], usual.*feature);
    if (wanted.size() <= longest_feature && core_of(wanted) == core_of(usual.*feature)) {
      style.*feature = wanted;
    }
  }
  style.ascii = usual.ascii != sdk::is_set(hint["other_escapes"]);
  style.marked = sdk::is_set(hint["marked"]);
  return style;
}

sdk::Value JsonStyle::to_hint(const JsonStyle& usual) const {
  sdk::Value::Entries hints = {{"other_escapes", sdk::hint_flag(ascii != usual.ascii)},
                               {"marked", sdk::hint_flag(marked)}};
  for (const auto& [name, feature] : features) {
    if (this->*feature != usual.*feature && (this->*feature).size() <= longest_feature) {
      hints.emplace_back(name, sdk::Value::text(this->*feature));
    }
  }
  return sdk::hint_map(hints);
}

std::string JsonStyle::serialize(const sdk::Value& value) const {
  return value.to_json(ascii ? zt_json_flags{ZT_JSON_ASCII} : 0);
}

std::string JsonStyle::apply(std::string_view compact) const {
  std::string out = sdk::concat(marked ? byte_order_mark : "", lead);
  std::size_t depth = 0;
  const auto break_line = [&] {
    out += newline;
    for (std::size_t level = 0; level < depth && !newline.empty(); ++level) {
      out += indent;
    }
  };
  while (!compact.empty()) {
    const bool is_empty = compact.starts_with("{}") || compact.starts_with("[]");
    const std::string_view token =
        compact.substr(0, compact.front() == '"' ? string_end(compact, 0) : (is_empty ? 2 : 1));
    if (token == "}" || token == "]") {
      --depth;
      break_line();
    }
    out += token == ":" ? colon : token;
    if (token == "{" || token == "[") {
      ++depth;
      break_line();
    } else if (token == ",") {
      out += comma;
      break_line();
    }
    compact.remove_prefix(token.size());
  }
  return out + tail;
}

}  // namespace zt::safetensors
