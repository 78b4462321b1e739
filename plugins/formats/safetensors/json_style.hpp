// How a JSON writer spaces and escapes its text, so that a file can be serialized as it was.
#pragma once

#include "zt/sdk/value.hpp"

namespace zt::safetensors {

// The default is compact JSON.
struct JsonStyle {
  std::string lead{};       // white space before the value
  std::string colon = ":";  // between a key and its value
  std::string comma{};      // after a comma, before any line break
  std::string newline{};    // before each item; empty for one line
  std::string indent{};     // for each level
  std::string tail{};       // after the value
  bool ascii = false;       // other characters are escaped
  bool marked = false;      // it starts with a byte order mark

  // The style of a valid JSON object, judged on the first example of each feature. Without an
  // example, a feature is as in `usual`.
  static JsonStyle of(std::string_view text, const JsonStyle& usual);
  static JsonStyle from_hint(const sdk::Value& hint, const JsonStyle& usual);
  // The features that differ from `usual`; null if none does.
  sdk::Value to_hint(const JsonStyle& usual) const;

  // Compact JSON with this style's escapes.
  std::string serialize(const sdk::Value& value) const;
  // Spaces out compact JSON.
  std::string apply(std::string_view compact) const;
};

}  // namespace zt::safetensors
