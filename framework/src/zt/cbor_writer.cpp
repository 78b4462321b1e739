#include <bit>
#include <cmath>
#include <limits>

#include "base/containers.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "zt/cbor.hpp"
#include "zt/sdk/minifloat.hpp"

namespace zt {

CborHead shortest_head(CborMajor major, std::uint64_t argument) {
  if (argument < cbor_first_wide) {
    return {major, 0, argument};
  }
  const auto bytes = static_cast<unsigned>((std::bit_width(argument) + 7) / 8);
  return {major, static_cast<std::uint8_t>(std::bit_ceil(bytes)), argument};
}

CborHead float_head(double value) {
  if (std::isnan(value)) {
    return {CborMajor::Simple, 2, sdk::f16.nan()};
  }
  if (std::isinf(value) || std::fabs(value) <= std::numeric_limits<float>::max()) {
    const auto single = static_cast<float>(value);
    if (const std::uint32_t half = sdk::f16.encode(single); sdk::f16.decode(half) == value) {
      return {CborMajor::Simple, 2, half};
    }
    if (single == value) {
      return {CborMajor::Simple, 4, std::bit_cast<std::uint32_t>(single)};
    }
  }
  return {CborMajor::Simple, 8, std::bit_cast<std::uint64_t>(value)};
}

double float_of(const CborHead& head) {
  if (head.width == 2) {
    return sdk::f16.decode(static_cast<std::uint32_t>(head.argument));
  }
  return head.width == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(head.argument))
                         : std::bit_cast<double>(head.argument);
}

void CborWriter::put(const CborHead& head) {
  const std::uint64_t additional =
      head.width == 0 ? head.argument : cbor_first_wide + std::countr_zero(head.width);
  out_.push_back(static_cast<char>((static_cast<unsigned>(head.major) << 5) | additional));
  for (unsigned left = head.width; left > 0; --left) {
    out_.push_back(static_cast<char>(head.argument >> (8 * (left - 1))));
  }
}

void CborWriter::string(CborMajor major, std::string_view bytes) {
  put(shortest_head(major, bytes.size()));
  out_.append(bytes);
}

void CborWriter::text(std::string_view text) {
  string(is_utf8(text) ? CborMajor::Text : CborMajor::Bytes, text);
}

void CborWriter::value(const Value& value, unsigned depth) {
  if (depth + (value.size() > 0 ? 1 : 0) > max_cbor_depth) {
    throw Error(ErrorKind::Unsupported, "it nests deeper than the 32 levels of a .zt manifest",
                "CborDepth");
  }
  if (value.is_text()) {
    text(*value.as_text());
  } else if (value.kind() == Value::Kind::Bytes) {
    string(CborMajor::Bytes, *value.as_text());
  } else if (value.is_array()) {
    array(value, depth);
  } else if (value.is_map()) {
    map(value, depth);
  } else if (value.is_float()) {
    put(float_head(*value.as_double()));
  } else if (value.is_integer()) {
    put(value.negative() ? shortest_head(CborMajor::Negative, ~value.bits())
                         : shortest_head(CborMajor::Unsigned, value.bits()));
  } else {
    put(value.is_null() ? cbor_null : value.bits() != 0 ? cbor_true : cbor_false);
  }
}

void CborWriter::array(const Value& array, unsigned depth) {
  const std::size_t count = array.size();
  const PackedArray* texts =
      array.item_kind() == Value::Kind::Text ? ValueStorage::packed(array) : nullptr;
  begin_array(count);
  for (std::size_t index = 0; index < count; ++index) {
    if (texts != nullptr) {
      text(texts->string(index));
    } else {
      value(array.item(index), depth + 1);
    }
  }
}

void CborWriter::map(const Value& map, unsigned depth) {
  using Keyed = std::pair<std::string, const Value*>;
  std::vector<Keyed> entries = map_to_vector(map.entries(), [&](const Value::Entry& entry) {
    CborWriter encoded;
    encoded.value(entry.first, depth + 1);
    return Keyed(std::move(encoded).finish(), &entry.second);
  });
  std::ranges::sort(entries, {}, &Keyed::first);
  if (std::ranges::adjacent_find(entries, {}, &Keyed::first) != entries.end()) {
    throw Error(ErrorKind::Unsupported, "two keys of one map would be the same in a .zt manifest",
                "CborDuplicateKey");
  }
  begin_map(entries.size());
  for (const auto& [key, item] : entries) {
    out_.append(key);
    value(*item, depth + 1);
  }
}

}  // namespace zt
