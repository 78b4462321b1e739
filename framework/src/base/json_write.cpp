#include <array>
#include <cmath>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"

namespace zt {
namespace {

struct JsonWriter {
  void write(const Value& value) {
    if (value.is_null()) {
      out += "null";
    } else if (const auto flag = value.as_bool()) {
      out += *flag ? "true" : "false";
    } else if (value.is_integer()) {
      out += fmt::format("{}", value.bits() - (__int128_t{value.negative()} << 64));
    } else if (value.is_float()) {
      write_float(value);
    } else if (value.is_text() && is_utf8(*value.as_text())) {
      write_string(*value.as_text());
    } else if (const auto bytes = value.as_text()) {
      write_tagged(value.is_text() ? "$text" : "$bytes", to_base64(*bytes),
                   "bytes that are not UTF-8 text");
    } else if (value.is_array()) {
      write_list('[', ']', value.size(), [&](std::size_t i) { write(value.item(i)); });
    } else {
      write_map(value.entries());
    }
  }

  void write_float(const Value& value) {
    const double number = *value.as_double();
    if (!std::isfinite(number)) {
      const char* name = std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf";
      write_tagged("$float", name, "NaN or infinity");
      return;
    }
    std::array<char, 32> digits{};
    const bool as_f32 = tags == JsonTags::Display && value.kind() == Value::Kind::F32;
    const char* end =
        as_f32 ? std::to_chars(digits.begin(), digits.end(), static_cast<float>(number)).ptr
               : std::to_chars(digits.begin(), digits.end(), number).ptr;
    const std::string_view text(digits.data(), end - digits.data());
    out += text;
    out += text.find_first_of(".e") == std::string_view::npos ? ".0" : "";
  }

  // For display, all else that acts on a terminal is escaped too.
  bool needs_escape(char32_t c) const {
    const bool control = tags == JsonTags::Display && is_control(c);
    return c < 0x20 || c == '"' || c == '\\' || control || (style.ascii && c > 0x7f);
  }

  void write_escape(char32_t c) {
    static constexpr std::string_view plain = "\"\\\b\f\n\r\t";
    static constexpr std::string_view letters = "\"\\bfnrt";
    const std::size_t known = c < 0x80 ? plain.find(static_cast<char>(c)) : std::string_view::npos;
    if (known != std::string_view::npos) {
      out += {'\\', letters[known]};
    } else if (c < 0x10000) {
      out += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(c));
    } else {
      write_escape(0xd800 + ((c - 0x10000) >> 10));
      write_escape(0xdc00 + (c & 0x3ff));
    }
  }

  void write_string(std::string_view text) {
    out += '"';
    while (!text.empty()) {
      const auto [c, length] = first_code_point(text);
      if (needs_escape(c)) {
        write_escape(c);
      } else {
        out += text.substr(0, length);
      }
      text.remove_prefix(length);
    }
    out += '"';
  }

  void write_tagged(const char* tag, const Value& content, std::string_view what) {
    if (tags == JsonTags::None) {
      fail(ErrorKind::Unsupported, "JSON cannot hold {}", what);
    }
    const Value::Entry entry(tag, content);
    write_object({&entry, 1});
  }

  void write_map(std::span<const Value::Entry> entries) {
    const bool plain_keys = std::ranges::all_of(entries, [](const Value::Entry& entry) {
      return entry.first.is_text() && is_utf8(*entry.first.as_text());
    });
    const bool like_a_tag = plain_keys && tags == JsonTags::Exact && entries.size() == 1 &&
                            entries[0].first.as_text()->starts_with('$');
    if (plain_keys && !like_a_tag) {
      write_object(entries);
      return;
    }
    const auto as_pair = [](const auto& pair) { return Value::array({pair.first, pair.second}); };
    write_tagged("$map", map_to_array(entries, as_pair), "a key that is not UTF-8 text");
  }

  void write_object(std::span<const Value::Entry> entries) {
    write_list('{', '}', entries.size(), [&](std::size_t i) {
      write_string(*entries[i].first.as_text());
      out += style.indented ? ": " : ":";
      write(entries[i].second);
    });
  }

  template <class WriteItem>
  void write_list(char open, char close, std::size_t count, WriteItem write_item) {
    out += open;
    ++depth;
    for (std::size_t i = 0; i < count; ++i) {
      out += i == 0 ? "" : ",";
      new_line();
      write_item(i);
    }
    --depth;
    if (count > 0) {
      new_line();
    }
    out += close;
  }

  void new_line() {
    if (style.indented) {
      out += '\n';
      out.append(2 * depth, ' ');
    }
  }

  JsonStyle style;
  JsonTags tags;
  std::size_t depth = 0;
  std::string out{};
};

}  // namespace

std::string write_json(const Value& value, const JsonStyle& style, JsonTags tags) {
  JsonWriter writer{style, tags};
  writer.write(value);
  return std::move(writer.out);
}

std::string to_json(const Value& value, const JsonStyle& style) {
  return write_json(value, style, JsonTags::Display);
}

}  // namespace zt
