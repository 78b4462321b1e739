// Values beyond the public API: packed arrays, edits of maps, and JSON.
#pragma once

#include "base/containers.hpp"
#include "zt/limits.hpp"
#include "zt/value.hpp"

namespace zt {

// Laid out as zt_value_view describes, so that a tokenizer's strings cost no allocation each.
struct PackedArray {
  Value::Kind kind = Value::Kind::Null;
  std::size_t count = 0;
  std::string items{};
  std::vector<std::uint64_t> ends{};  // for text and bytes

  // For text and bytes.
  std::string_view string(std::size_t index) const;
};

inline bool is_integer(Value::Kind kind) {
  return kind >= Value::Kind::Integer && kind <= Value::Kind::U64;
}
inline bool is_float(Value::Kind kind) {
  return kind >= Value::Kind::Float && kind <= Value::Kind::F64;
}

// The bytes that an item takes in a packed array; 0 for text, bytes and what cannot be packed.
std::size_t packed_width(Value::Kind kind);

struct ValueStorage {
  // With `mixed`, the array has those items of several kinds instead.
  static Value pack(PackedArray array, std::vector<Value> mixed = {});
  // Null unless `value` is a packed array.
  static const PackedArray* packed(const Value& value);
  // Makes `map` of the entries, and takes them. If a key is repeated, gives it and takes nothing.
  static const Value* take_map(std::vector<Value::Entry>& entries, Value& map);
};

// Builds an array item by item, and keeps it packed for as long as the items have one kind.
class ArrayBuilder {
 public:
  void add(Value item);
  std::size_t size() const { return packed_.count + mixed_.size(); }
  // `item_kind` is for an array with no item.
  Value finish(Value::Kind item_kind = Value::Kind::Null) &&;

 private:
  bool packs(Value::Kind kind);

  PackedArray packed_;
  std::vector<Value> mixed_;
};

template <class Range, class Convert>
Value map_to_array(const Range& items, const Convert& convert) {
  ArrayBuilder array;
  for (const auto& item : items) {
    array.add(std::invoke(convert, item));
  }
  return std::move(array).finish();
}

// For reading loose data. A value of another kind counts as empty.
std::string text_of(const Value& value);
std::vector<Value> items_of(const Value& array);
std::vector<std::string> texts_of(const Value& array);

// Copies of a map, or of null as an empty one. A key that is there keeps its place.
Value with_entry(const Value& map, std::string_view key, Value item);
Value with_entries(const Value& map, const Value& more);
Value without_entry(const Value& map, std::string_view key);

// zt/value.hpp documents the tagged spellings.
enum class JsonTags : std::uint8_t {
  None,     // writing what JSON cannot hold is Unsupported, and "$bytes" is a key like any other
  Exact,    // what is written is read back, but for widths and NaN payloads
  Display,  // for writing only: as Exact, but an f32 takes its shortest spelling
};

// As zt_job_api.parse_json. Numbers have no stated width.
Value parse_json(std::string_view text, const Limits& limits, JsonTags tags = JsonTags::None);
std::string write_json(const Value& value, const JsonStyle& style, JsonTags tags);

}  // namespace zt
