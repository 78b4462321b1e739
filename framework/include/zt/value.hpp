// Metadata values.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "zt/export.hpp"

namespace zt {

using ByteSpan = std::span<const std::byte>;
using MutableByteSpan = std::span<std::byte>;

// Immutable, cheap to copy and safe to share among threads. The default is null.
class ZT_API Value {
 public:
  // Integer and Float have no stated width, as in CBOR and JSON. Text is meant as UTF-8, but other
  // bytes are kept as they are.
  enum class Kind : std::uint8_t {
    Null,
    Bool,
    Integer,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Float,
    F32,
    F64,
    Text,
    Bytes,
    Array,
    Map,
  };
  using Entry = std::pair<Value, Value>;

  Value() = default;
  Value(const char* text) : Value(std::string_view(text)) {}
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(std::string_view text);
  static Value boolean(bool value) { return from_bits(Kind::Bool, value ? 1 : 0); }
  // InvalidInput if the number does not fit the kind.
  template <std::integral Integer>
  static Value integer(Integer value, Kind kind = Kind::Integer) {
    return from_bits(kind, static_cast<std::uint64_t>(value), std::cmp_less(value, 0));
  }
  // Kind::F32 rounds.
  static Value real(double value, Kind kind = Kind::Float);
  static Value bytes(ByteSpan bytes);
  // Items of one kind are packed side by side. `item_kind` is for an array with none.
  static Value array(std::vector<Value> items, Kind item_kind = Kind::Null);
  // Keeps the order. A repeated key is Malformed.
  static Value map(std::vector<Entry> entries);
  static Value map();
  // A scalar from what bits() and negative() give.
  static Value from_bits(Kind kind, std::uint64_t bits, bool negative = false);

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::Null; }
  bool is_integer() const { return kind_ >= Kind::Integer && kind_ <= Kind::U64; }
  bool is_float() const { return kind_ >= Kind::Float && kind_ <= Kind::F64; }
  bool is_text() const { return kind_ == Kind::Text; }
  bool is_array() const { return kind_ == Kind::Array; }
  bool is_map() const { return kind_ == Kind::Map; }

  // Nothing for a value of another sort, or one that does not fit. Widths make no difference.
  std::optional<bool> as_bool() const;
  std::optional<std::uint64_t> as_unsigned() const;
  std::optional<std::int64_t> as_signed() const;
  std::optional<double> as_double() const;  // also of an integer
  // Of text or bytes. The view lives as long as this value or a copy of it.
  std::optional<std::string_view> as_text() const;

  // An integer is bits(), less 2^64 if negative(). F32 has a float's bits, other floats a double's.
  std::uint64_t bits() const { return bits_; }
  bool negative() const { return negative_; }

  // Of an array or a map; 0 for anything else.
  std::size_t size() const;
  // An array's or a map's item by position. NotFound past the end.
  Value item(std::size_t index) const;
  // The kind of all items of a packed array, even an empty one; else Null.
  Kind item_kind() const;
  // Of a map; empty for anything else.
  std::span<const Entry> entries() const;
  // A map's item, in constant time. Null if this is no map or lacks the key.
  const Value* find(std::string_view key) const;
  const Value& operator[](std::string_view key) const;

  // The same kinds, bits and order throughout.
  bool operator==(const Value& other) const;
  // The same content, whatever the widths and the order of keys.
  bool equivalent(const Value& other) const;

 private:
  friend struct ValueStorage;

  Kind kind_ = Kind::Null;
  bool negative_ = false;
  std::uint64_t bits_ = 0;
  std::shared_ptr<const void> storage_;
};

// "u32", "text", "array" and so on.
ZT_API std::string_view to_string(Value::Kind kind);
ZT_API std::optional<Value::Kind> parse_kind(std::string_view name);

struct JsonStyle {
  bool indented = false;
  bool ascii = false;  // escape what is not ASCII
};

// Always valid JSON without control characters. What JSON cannot hold becomes an object with one
// key: {"$bytes": BASE64}, {"$text": BASE64}, {"$float": "nan"} or {"$map": [[KEY, VALUE]]}.
ZT_API std::string to_json(const Value& value, const JsonStyle& style = {});

}  // namespace zt
