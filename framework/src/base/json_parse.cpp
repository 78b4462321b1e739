// To learn that its empty stack must grow, RapidJSON 1.1 adds to a null pointer.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include <limits>
#include <unordered_map>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"

namespace zt {
namespace {

// An integer beyond Value's range is a float if one holds it, and else its digits as text.
Value number_value(std::string_view text) {
  const bool minus = text.starts_with('-');
  if (const auto size = parse_number<std::uint64_t>(text.substr(minus ? 1 : 0))) {
    return Value::from_bits(Value::Kind::Integer, minus ? 0 - *size : *size, minus && *size != 0);
  }
  if (text == "-18446744073709551616") {
    return Value::from_bits(Value::Kind::Integer, 0, true);
  }
  const auto number = parse_number<double>(text);
  if (!number) {
    fail(ErrorKind::Malformed, "the JSON number {:.40} is out of range", text);
  }
  const bool is_integer = text.find_first_not_of("-0123456789") == std::string_view::npos;
  return is_integer && fmt::format("{:.0f}", *number) != text ? Value(text) : Value::real(*number);
}

Value::Entry untag_entry(const Value& pair) {
  if (!pair.is_array() || pair.size() != 2) {
    fail(ErrorKind::Malformed, "a \"$map\" in JSON must list pairs");
  }
  return {pair.item(0), pair.item(1)};
}

// Nothing if the entry is no tag.
std::optional<Value> untag(std::string_view tag, const Value& content) {
  if (tag == "$map" && content.is_array()) {
    return Value::map(map_to_vector(items_of(content), untag_entry));
  }
  if (!content.is_text()) {
    return std::nullopt;
  }
  if (const auto number =
          tag == "$float" ? parse_number<double>(*content.as_text()) : std::nullopt) {
    return Value::real(*number);
  }
  if (tag != "$bytes" && tag != "$text") {
    return std::nullopt;
  }
  const auto bytes = from_base64(*content.as_text());
  if (!bytes) {
    fail(ErrorKind::Malformed, "a \"{}\" in JSON must be base 64", tag);
  }
  return tag == "$text" ? Value(*bytes) : Value::bytes(as_bytes(*bytes));
}

// Keeps the first of each key, where the repeats have the same value.
Value without_repeats(const std::vector<Value::Entry>& entries) {
  std::vector<Value::Entry> kept;
  std::unordered_map<std::string_view, std::size_t> seen;
  for (const Value::Entry& entry : entries) {
    const auto [first, fresh] = seen.emplace(*entry.first.as_text(), kept.size());
    if (fresh) {
      kept.push_back(entry);
    } else if (kept[first->second].second != entry.second) {
      fail(ErrorKind::Malformed, "the JSON key '{}' is repeated with another value", first->first);
    }
  }
  return Value::map(std::move(kept));
}

// A format may put three levels around an attribute, and a tagged map takes three for one.
void check_depth(const Limits& limits, JsonTags tags, std::size_t open) {
  const std::size_t levels =
      (open - std::min<std::size_t>(open, 3)) / (tags == JsonTags::None ? 1 : 3);
  check_limit(limits, &Limits::depth, levels, "the depth of JSON");
}

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): RapidJSON calls them by name
// Holds JSON to the limits before any of it is built, which takes ten times its size.
class JsonLimitChecker : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonLimitChecker> {
 public:
  JsonLimitChecker(const Limits& limits, JsonTags tags) : limits_(limits), tags_(tags) {}

  bool Default() {
    if (!open_.empty() && !open_.back().is_object && ++open_.back().count > limits_.array_items) {
      check_limit(limits_, &Limits::array_items, open_.back().count, "the length of a JSON array");
    }
    return true;
  }
  bool String(const char* /*text*/, rapidjson::SizeType length, bool /*copy*/) {
    check_limit(limits_, &Limits::string_bytes, length, "the length of a JSON string");
    return Default();
  }
  // An object may as well list tensors as metadata; the host counts each apart later. A table of
  // tensors may have one entry of another kind, whose name starts with "__".
  bool Key(const char* text, rapidjson::SizeType length, bool copy) {
    const bool spare = open_.size() == 1 && std::string_view(text, length).starts_with("__") &&
                       !std::exchange(spared_, true);
    if (const auto most = std::max(limits_.tensors, limits_.keys);
        !spare && ++open_.back().count > most) {
      throw Error(ErrorKind::LimitExceeded,
                  fmt::format("the count of keys in a JSON object is past the limit of {}", most))
          .with_remedy("limit", open_.size() == 1 ? "tensors=N" : "keys=N")
          .with_remedy("limit", open_.size() == 1 ? "keys=N" : "tensors=N");
    }
    return String(text, length, copy);
  }
  bool StartObject() { return start(true); }
  bool StartArray() { return start(false); }
  bool EndObject(rapidjson::SizeType /*count*/) {
    open_.pop_back();
    return true;
  }
  bool EndArray(rapidjson::SizeType count) { return EndObject(count); }

 private:
  struct Container {
    bool is_object = false;
    std::uint64_t count = 0;
  };

  bool start(bool is_object) {
    check_depth(limits_, tags_, open_.size());
    Default();
    open_.push_back({is_object});
    return true;
  }

  const Limits& limits_;
  JsonTags tags_;
  std::vector<Container> open_;
  bool spared_ = false;
};

class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  Builder(const Limits& limits, JsonTags tags) : limits_(limits), tags_(tags) {}

  bool Null() { return add({}); }
  bool Bool(bool value) { return add(Value::boolean(value)); }
  bool RawNumber(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    return add(number_value({text, length}));
  }
  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    return add(std::string_view(text, length));
  }
  bool Key(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    open_.back().entries.emplace_back(std::string_view(text, length), Value());
    return true;
  }
  bool StartObject() { return start(true); }
  bool StartArray() { return start(false); }
  bool EndArray(rapidjson::SizeType /*count*/) {
    return end(std::move(open_.back().items).finish());
  }
  bool EndObject(rapidjson::SizeType /*count*/) {
    auto& entries = open_.back().entries;
    if (tags_ != JsonTags::None && entries.size() == 1) {
      if (auto value = untag(*entries[0].first.as_text(), entries[0].second)) {
        return end(*std::move(value));
      }
    }
    Value map;
    return end(ValueStorage::take_map(entries, map) == nullptr ? map : without_repeats(entries));
  }

  const Value& result() const { return result_; }

 private:
  struct Container {
    bool is_object = false;
    std::vector<Value::Entry> entries{};
    ArrayBuilder items{};
  };

  bool start(bool is_object) {
    check_depth(limits_, tags_, open_.size());
    open_.emplace_back(Container{.is_object = is_object}).entries.reserve(is_object ? 3 : 0);
    return true;
  }
  bool end(Value value) {
    open_.pop_back();
    return add(std::move(value));
  }
  bool add(Value value) {
    if (open_.empty()) {
      result_ = std::move(value);
    } else if (Container& parent = open_.back(); parent.is_object) {
      parent.entries.back().second = std::move(value);
    } else {
      parent.items.add(std::move(value));
    }
    return true;
  }

  const Limits& limits_;
  JsonTags tags_;
  std::vector<Container> open_;
  Value result_;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

Value parse_json(std::string_view text, const Limits& limits, JsonTags tags) {
  if (text.size() >= std::numeric_limits<rapidjson::SizeType>::max()) {
    fail(ErrorKind::Unsupported, "JSON of 4 GiB or more cannot be read");
  }
  const std::size_t start = text.starts_with("\xef\xbb\xbf") ? 3 : 0;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail(ErrorKind::Malformed, "the JSON is in UTF-16; save it as UTF-8");
  }
  check_limit(limits, &Limits::metadata_bytes, text.size(), "the size of the JSON");
  if (!is_utf8(text)) {
    fail(ErrorKind::Malformed, "the JSON is not valid UTF-8");
  }

  constexpr unsigned flags = rapidjson::kParseIterativeFlag | rapidjson::kParseNanAndInfFlag |
                             rapidjson::kParseNumbersAsStringsFlag;
  rapidjson::MemoryStream stream(text.data() + start, text.size() - start);
  // A shorter text can pass no limit but that on depth.
  if (text.size() > std::min({limits.string_bytes, limits.array_items, limits.keys})) {
    rapidjson::MemoryStream checked = stream;
    JsonLimitChecker checker(limits, tags);
    rapidjson::Reader().Parse<flags>(checked, checker);
  }
  Builder builder(limits, tags);
  const rapidjson::ParseResult parsed = rapidjson::Reader().Parse<flags>(stream, builder);
  if (parsed.IsError()) {
    std::string_view reason = rapidjson::GetParseError_En(parsed.Code());
    reason.remove_suffix(reason.ends_with('.') ? 1 : 0);
    const std::size_t at = start + parsed.Offset();
    fail(ErrorKind::Malformed, "bad JSON at its byte {}, in line {}: {}", at,
         std::ranges::count(text.substr(0, at), '\n') + 1, reason);
  }
  if (start + stream.Tell() != text.size()) {  // the parser takes a NUL for the end
    fail(ErrorKind::Malformed, "bad JSON at its byte {}: a NUL", start + stream.Tell());
  }
  return builder.result();
}

}  // namespace zt
