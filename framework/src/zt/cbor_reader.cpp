#include <cstring>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "zt/cbor.hpp"

namespace zt {
namespace {

constexpr unsigned major_shift = 5;
constexpr unsigned additional_mask = 0x1f;
constexpr unsigned first_reserved = 28;

[[noreturn]] void refuse(std::string_view rule, std::string_view what, std::size_t at) {
  reject(rule, "the manifest has {} at its byte {}; the program that wrote the file is at fault",
         what, at);
}

bool is_float(const CborHead& head) { return head.major == CborMajor::Simple && head.width > 1; }

void check_head(const CborHead& head, std::size_t at) {
  if (head.major == CborMajor::Tag) {
    refuse("CborSyntax", "a CBOR tag", at);
  } else if (is_float(head)) {
    if (head != float_head(float_of(head))) {
      refuse("CborDeterminism", "a float that is not in its shortest form", at);
    }
  } else if (head.major == CborMajor::Simple) {
    if (head != cbor_false && head != cbor_true && head != cbor_null) {
      refuse("CborSyntax", "a simple value other than false, true and null", at);
    }
  } else if (head != shortest_head(head.major, head.argument)) {
    refuse("CborDeterminism", "an integer or a length that is not in its shortest form", at);
  }
}

Value scalar(const CborHead& head) {
  if (head.major != CborMajor::Simple) {
    const bool negative = head.major == CborMajor::Negative;
    return Value::from_bits(Value::Kind::Integer, negative ? ~head.argument : head.argument,
                            negative);
  }
  if (is_float(head)) {
    return Value::real(float_of(head));
  }
  return head == cbor_null ? Value() : Value::boolean(head == cbor_true);
}

}  // namespace

CborReader::CborReader(std::string_view bytes) : bytes_(bytes) {
  check_item(0);
  if (at_ != bytes_.size()) {
    refuse("CborSyntax", "bytes after its end", at_);
  }
  at_ = 0;
}

inline std::string_view CborReader::take(std::uint64_t count) {
  if (count > bytes_.size() - at_) {
    refuse("CborSyntax", "an item that is cut short", at_);
  }
  const std::string_view taken(bytes_.data() + at_, count);
  at_ += count;
  return taken;
}

CborMajor CborReader::next_major() const {
  return static_cast<CborMajor>(static_cast<std::uint8_t>(bytes_[at_]) >> major_shift);
}

CborHead CborReader::head() {
  const auto first = static_cast<std::uint8_t>(take(1)[0]);
  const auto major = static_cast<CborMajor>(first >> major_shift);
  const unsigned additional = first & additional_mask;
  if (additional < cbor_first_wide) {
    return {major, 0, additional};
  }
  if (additional >= first_reserved) {
    refuse("CborSyntax", "an indefinite length or a reserved head", at_ - 1);
  }
  CborHead wide{major, static_cast<std::uint8_t>(1U << (additional - cbor_first_wide)), 0};
  for (const char byte : take(wide.width)) {
    wide.argument = (wide.argument << 8) | static_cast<std::uint8_t>(byte);
  }
  return wide;
}

std::string_view CborReader::string() { return take(head().argument); }

void CborReader::check_item(unsigned depth) {
  const std::size_t start = at_;
  if (depth > max_cbor_depth) {
    refuse("CborDepth", "more than 32 levels of nesting", start);
  }
  const CborHead item = head();
  check_head(item, start);
  if (item.major == CborMajor::Bytes) {
    take(item.argument);
  } else if (item.major == CborMajor::Text && !is_utf8(take(item.argument))) {
    refuse("CborSyntax", "text that is not UTF-8", start);
  } else if (item.major == CborMajor::Array) {
    check_array(item.argument, depth);
  } else if (item.major == CborMajor::Map) {
    check_map(item.argument, depth);
  }
}

// A tokenizer is mostly small numbers and short strings. Their one-byte heads need no check, and
// are ASCII, so a run of them is UTF-8 if and only if each string is.
void CborReader::check_array(std::uint64_t count, unsigned depth) {
  constexpr unsigned empty_text = static_cast<unsigned>(CborMajor::Text) << major_shift;
  for (std::uint64_t run = 0; count > 0; count -= run) {
    std::size_t end = at_;
    for (run = 0; run < count && end < bytes_.size() && depth < max_cbor_depth; ++run) {
      const unsigned first = static_cast<std::uint8_t>(bytes_[end]);
      const unsigned length = first < cbor_first_wide ? 0 : first - empty_text;
      if (length >= cbor_first_wide || length >= bytes_.size() - end) {
        break;
      }
      end += 1 + length;
    }
    if (run > 0 && is_utf8(bytes_.substr(at_, end - at_))) {
      at_ = end;
      continue;
    }
    run = std::max<std::uint64_t>(run, 1);
    for (std::uint64_t index = 0; index < run; ++index) {
      check_item(depth + 1);
    }
  }
}

void CborReader::check_map(std::uint64_t count, unsigned depth) {
  std::string_view previous;
  for (std::uint64_t index = 0; index < count; ++index) {
    const std::size_t start = at_;
    check_item(depth + 1);
    const std::string_view key = bytes_.substr(start, at_ - start);
    if (key == previous) {
      refuse("CborDuplicateKey", "a repeated key", start);
    }
    if (key < previous) {
      refuse("CborDeterminism", "a key that is out of order", start);
    }
    previous = key;
    check_item(depth + 1);
  }
}

void CborReader::skip() {
  for (std::uint64_t pending = 1; pending > 0; --pending) {
    const CborHead item = head();
    if (item.major == CborMajor::Bytes || item.major == CborMajor::Text) {
      take(item.argument);
    } else if (item.major == CborMajor::Array) {
      pending += item.argument;
    } else if (item.major == CborMajor::Map) {
      pending += 2 * item.argument;
    }
  }
}

std::string_view CborReader::limited_string(const Limits& limits) {
  const std::string_view bytes = string();
  check_limit(limits, &Limits::string_bytes, bytes.size(), "a string in the manifest");
  return bytes;
}

Value CborReader::value(const Limits& limits, unsigned depth) {
  const CborMajor major = next_major();
  if (major == CborMajor::Text) {
    return limited_string(limits);
  }
  if (major == CborMajor::Bytes) {
    return Value::bytes(as_bytes(limited_string(limits)));
  }
  if (major != CborMajor::Array && major != CborMajor::Map) {
    return scalar(head());
  }
  check_limit(limits, &Limits::depth, depth + 1, "the nesting of an attribute");
  const std::uint64_t count = head().argument;
  return major == CborMajor::Map ? map(count, limits, depth + 1) : array(count, limits, depth + 1);
}

Value CborReader::attributes(const Limits& limits) { return map(head().argument, limits, 0); }

Value CborReader::array(std::uint64_t count, const Limits& limits, unsigned depth) {
  check_limit(limits, &Limits::array_items, count, "an array in the manifest");
  const std::size_t start = at_;
  if (count > 0) {
    if (auto packed = next_major() == CborMajor::Text ? texts(count, limits) : integers(count)) {
      return *std::move(packed);
    }
  }
  at_ = start;
  ArrayBuilder items;
  for (std::uint64_t index = 0; index < count; ++index) {
    items.add(value(limits, depth));
  }
  return std::move(items).finish();
}

// Nothing unless every item is text within the limit.
std::optional<Value> CborReader::texts(std::uint64_t count, const Limits& limits) {
  constexpr std::uint64_t usual_length = 16;
  PackedArray array{.kind = Value::Kind::Text, .count = count};
  array.ends.reserve(count);
  array.items.reserve(std::min(count * usual_length, bytes_.size() - at_));
  while (array.ends.size() < count) {
    const CborHead item = head();
    if (item.major != CborMajor::Text || item.argument > limits.string_bytes) {
      return std::nullopt;
    }
    array.ends.push_back(array.items.append(take(item.argument)).size());
  }
  return ValueStorage::pack(std::move(array));
}

// Nothing unless every item is an int64_t.
std::optional<Value> CborReader::integers(std::uint64_t count) {
  PackedArray array{.kind = Value::Kind::Integer, .count = count};
  for (std::uint64_t index = 0; index < count; ++index) {
    const CborHead item = head();
    if (item.major > CborMajor::Negative || item.argument > INT64_MAX) {
      return std::nullopt;
    }
    if (index == 0) {
      array.items.resize(count * sizeof(std::uint64_t));
    }
    const std::uint64_t bits = item.major == CborMajor::Negative ? ~item.argument : item.argument;
    std::memcpy(array.items.data() + (index * sizeof bits), &bits, sizeof bits);
  }
  return ValueStorage::pack(std::move(array));
}

Value CborReader::map(std::uint64_t count, const Limits& limits, unsigned depth) {
  check_limit(limits, &Limits::keys, count, "a map in the manifest");
  std::vector<Value::Entry> entries;
  entries.reserve(count);
  while (entries.size() < count) {
    Value key = value(limits, depth);
    entries.emplace_back(std::move(key), value(limits, depth));
  }
  return Value::map(std::move(entries));
}

}  // namespace zt
