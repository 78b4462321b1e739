// Scalars, strings and comparison. Arrays and maps are in value_storage.cpp.
#include <array>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"

namespace zt {
namespace {

using Kind = Value::Kind;

constexpr std::array<std::string_view, 18> kind_names = {
    "null", "bool", "integer", "i8",  "i16", "i32",  "i64",   "u8",    "u16",
    "u32",  "u64",  "float",   "f32", "f64", "text", "bytes", "array", "map"};

bool fits(Kind kind, std::uint64_t bits, bool negative) {
  const std::size_t width = 8 * packed_width(kind);
  if (kind >= Kind::I8 && kind <= Kind::I64) {
    return (negative ? ~bits : bits) >> (width - 1) == 0;
  }
  if (kind == Kind::Bool) {
    return !negative && bits <= 1;
  }
  return kind == Kind::Integer || (!negative && (width == 64 || bits >> width == 0));
}

bool same_number(double a, double b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

bool same_packing(const Value& a, const Value& b) {
  const PackedArray* ours = ValueStorage::packed(a);
  const PackedArray* theirs = ValueStorage::packed(b);
  return ours != nullptr && theirs != nullptr && ours->kind == theirs->kind &&
         ours->items == theirs->items && ours->ends == theirs->ends;
}

template <class Compare>
bool same_items(const Value& a, const Value& b, Compare compare) {
  if (same_packing(a, b)) {
    return true;
  }
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!compare(a.item(i), b.item(i))) {
      return false;
    }
  }
  return true;
}

bool has_equivalent(const Value& map, const Value::Entry& entry) {
  return std::ranges::any_of(map.entries(), [&](const Value::Entry& other) {
    return other.first.equivalent(entry.first) && other.second.equivalent(entry.second);
  });
}

// Equivalent keys are nearly always spelled alike, which spares the search.
bool same_entries(const Value& a, const Value& b) {
  std::unordered_map<std::string, const Value::Entry*> by_spelling;
  for (const Value::Entry& entry : b.entries()) {
    if (!entry.first.is_text()) {
      by_spelling.emplace(to_json(entry.first), &entry);
    }
  }
  const auto counterpart = [&](const Value& key) -> const Value* {
    if (key.is_text()) {
      return b.find(*key.as_text());
    }
    const auto found = by_spelling.find(to_json(key));
    const bool same = found != by_spelling.end() && found->second->first.equivalent(key);
    return same ? &found->second->second : nullptr;
  };
  return std::ranges::all_of(a.entries(), [&](const Value::Entry& entry) {
    const Value* item = counterpart(entry.first);
    return item != nullptr ? item->equivalent(entry.second) : has_equivalent(b, entry);
  });
}

}  // namespace

std::string_view to_string(Kind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }

std::optional<Kind> parse_kind(std::string_view name) {
  const auto* found = std::ranges::find(kind_names, name);
  return found != kind_names.end() ? std::optional(static_cast<Kind>(found - kind_names.begin()))
                                   : std::nullopt;
}

Value::Value(std::string_view text)
    : kind_(Kind::Text), storage_(std::make_shared<const std::string>(text)) {}

Value Value::bytes(ByteSpan bytes) {
  Value value(zt::as_text(bytes));
  value.kind_ = Kind::Bytes;
  return value;
}

Value Value::real(double value, Kind kind) {
  if (kind == Kind::F32) {
    return from_bits(kind, std::bit_cast<std::uint32_t>(static_cast<float>(value)));
  }
  if (kind != Kind::Float && kind != Kind::F64) {
    fail(ErrorKind::InvalidInput, "{} is no kind of float", to_string(kind));
  }
  return from_bits(kind, std::bit_cast<std::uint64_t>(value));
}

Value Value::from_bits(Kind kind, std::uint64_t bits, bool negative) {
  if (packed_width(kind) == 0) {
    fail(ErrorKind::InvalidInput, "{} is no kind of scalar", to_string(kind));
  }
  if (!fits(kind, bits, negative)) {
    fail(ErrorKind::InvalidInput, "{} does not fit the type {}",
         to_json(from_bits(Kind::Integer, bits, negative)), to_string(kind));
  }
  Value value;
  value.kind_ = kind;
  value.bits_ = bits;
  value.negative_ = negative;
  return value;
}

std::optional<bool> Value::as_bool() const {
  return kind_ == Kind::Bool ? std::optional(bits_ != 0) : std::nullopt;
}

std::optional<std::uint64_t> Value::as_unsigned() const {
  return is_integer() && !negative_ ? std::optional(bits_) : std::nullopt;
}

std::optional<std::int64_t> Value::as_signed() const {
  const auto value = static_cast<std::int64_t>(bits_);
  return is_integer() && negative_ == (value < 0) ? std::optional(value) : std::nullopt;
}

std::optional<double> Value::as_double() const {
  if (is_integer()) {
    return negative_ ? -1 - static_cast<double>(~bits_) : static_cast<double>(bits_);
  }
  if (kind_ == Kind::F32) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits_));
  }
  return is_float() ? std::optional(std::bit_cast<double>(bits_)) : std::nullopt;
}

std::optional<std::string_view> Value::as_text() const {
  if (kind_ != Kind::Text && kind_ != Kind::Bytes) {
    return std::nullopt;
  }
  return *static_cast<const std::string*>(storage_.get());
}

bool Value::operator==(const Value& other) const {
  if (kind_ != other.kind_ || size() != other.size() || item_kind() != other.item_kind()) {
    return false;
  }
  if (is_map()) {
    return std::ranges::equal(entries(), other.entries());
  }
  if (is_array()) {
    return same_items(*this, other, std::equal_to<>());
  }
  return bits_ == other.bits_ && negative_ == other.negative_ && as_text() == other.as_text();
}

bool Value::equivalent(const Value& other) const {
  if (is_integer() && other.is_integer()) {
    return bits_ == other.bits_ && negative_ == other.negative_;
  }
  if (is_float() && other.is_float()) {
    return same_number(*as_double(), *other.as_double());
  }
  if (as_text() && other.as_text()) {
    // Text that is not UTF-8 can only be bytes in most formats.
    return as_text() == other.as_text() && (kind_ == other.kind_ || !is_utf8(*as_text()));
  }
  if (kind_ != other.kind_ || size() != other.size()) {
    return false;
  }
  if (is_map()) {
    return same_entries(*this, other);
  }
  if (is_array()) {
    return same_items(*this, other, [](const Value& a, const Value& b) { return a.equivalent(b); });
  }
  return bits_ == other.bits_;
}

}  // namespace zt
