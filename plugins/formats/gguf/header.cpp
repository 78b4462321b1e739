#include "gguf/header.hpp"

#include <unordered_map>
#include <utility>

#include "gguf/byte_swap.hpp"
#include "zt/sdk/cursor.hpp"
#include "zt/sdk/file.hpp"

namespace zt::gguf {
namespace {

using sdk::Value;

// No length says how large a header is. One that passes this is measured before more of it is held.
constexpr std::uint64_t large_header = 32U << 20;

class Parser {
 public:
  // One that only measures checks the limits, and keeps no value or tensor.
  Parser(const sdk::Job& job, const sdk::File& file, bool measuring = false)
      : job_(job), cursor_(file), measuring_(measuring), measured_(measuring) {
    header_.file = file;
    for (zt_limit limit = 0; limit < limits_.size(); ++limit) {
      limits_[limit] = job.limit(limit);
    }
  }

  Header parse() && {
    read_version();
    const std::uint64_t tensors = count();
    const std::uint64_t keys = count();
    check(ZT_LIMIT_TENSORS, tensors);
    check(ZT_LIMIT_KEYS, keys);
    read_keys(keys);
    read_table(tensors);
    header_.end = cursor_.position();
    return std::move(header_);
  }

 private:
  template <class Number>
  Number number() {
    return cursor_.read<Number>(header_.order);
  }
  std::uint64_t count() {
    return header_.version == 1 ? number<std::uint32_t>() : number<std::uint64_t>();
  }

  // A tokenizer has some 100,000 strings, so the host is asked only for its refusal.
  void check(zt_limit limit, std::uint64_t amount) const {
    if (amount > limits_[limit]) {
      job_.check_limit(limit, amount, subject());
    }
  }
  std::string subject() const { return key_.empty() ? "the header" : "the key '" + key_ + "'"; }

  // Gives the bytes that the items take.
  std::uint64_t check_remaining(std::uint64_t items, std::uint64_t width) {
    cursor_.require(items, width);
    const std::uint64_t end = cursor_.position() + (items * width);
    check(ZT_LIMIT_METADATA_BYTES, end);
    if (end > large_header && !std::exchange(measured_, true)) {
      measure();
    }
    return items * width;
  }
  [[gnu::cold]] void measure() const { Parser(job_, header_.file, true).parse(); }

  std::uint64_t string_length() {
    const std::uint64_t length = count();
    check(ZT_LIMIT_STRING_BYTES, length);
    return check_remaining(length, 1);
  }
  std::string_view string() { return cursor_.text(string_length()); }

  Value skip(const ValueType& of, std::uint64_t items) {
    if (of.kind != ZT_KIND_TEXT) {
      cursor_.skip(check_remaining(items, of.width));
    }
    for (std::uint64_t i = 0; of.kind == ZT_KIND_TEXT && i < items; ++i) {
      cursor_.skip(string_length());
    }
    return {};
  }

  void read_version() {
    if (cursor_.text(magic.size()) != magic) {
      sdk::fail(ZT_ERROR_MALFORMED, "this is no GGUF file: it does not start with \"GGUF\"");
    }
    header_.version = number<std::uint32_t>();
    if (header_.version % 0x10000 == 0) {  // only the version tells the byte order
      header_.order = std::endian::big;
      header_.version = __builtin_bswap32(header_.version);
    }
    if (header_.version == 0 || header_.version > newest_version) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "GGUF version ", header_.version,
                " is unknown; versions 1 to ", newest_version, " can be read");
    }
  }

  void read_keys(std::uint64_t keys) {
    Value::Entries entries;
    for (std::uint64_t i = 0; i < keys; ++i) {
      key_ = string();
      if (Value item = value(type()); !measuring_) {
        entries.emplace_back(key_, std::move(item));
      }
      key_.clear();
    }
    try {
      header_.keys = Value::map(entries);
    } catch (const sdk::Error&) {
      header_.keys = Value::map(without_repeats(entries));
    }
  }

  Value::Entries without_repeats(const Value::Entries& entries) const {
    Value::Entries kept;
    std::unordered_map<std::string_view, std::size_t> positions;
    for (const auto& [key, item] : entries) {
      const auto [seen, is_new] = positions.try_emplace(key, kept.size());
      if (is_new) {
        kept.emplace_back(key, item);
      } else if (kept[seen->second].second == item) {
        job_.warn(header_.file.path(), ": the key '", key, "' is written twice; keeping one");
      } else {
        sdk::fail(ZT_ERROR_MALFORMED, "the key '", key,
                  "' is written twice, with different values");
      }
    }
    return kept;
  }

  const ValueType& type() {
    const auto id = number<std::uint32_t>();
    if (id >= value_types.size()) {
      sdk::fail(ZT_ERROR_MALFORMED, subject(), " has the unknown value type ", id);
    }
    return value_types[id];
  }

  Value value(const ValueType& of) {
    if (of.kind == ZT_KIND_ARRAY) {
      return array(1);
    }
    if (measuring_) {
      return skip(of, 1);
    }
    return of.kind == ZT_KIND_TEXT ? Value::text(string()) : numbers(of, 1).item(0);
  }

  Value array(std::uint64_t depth) {
    check(ZT_LIMIT_DEPTH, depth);
    const ValueType& of = type();
    const std::uint64_t items = count();
    check(ZT_LIMIT_ARRAY_ITEMS, items);
    if (of.kind == ZT_KIND_ARRAY) {
      return arrays(items, depth);
    }
    if (measuring_) {
      return skip(of, items);
    }
    return of.kind == ZT_KIND_TEXT ? strings(items) : numbers(of, items);
  }

  Value numbers(const ValueType& of, std::uint64_t items) {
    const sdk::Bytes stored = cursor_.take(check_remaining(items, of.width));
    std::vector<std::byte> raw(stored.begin(), stored.end());
    if (header_.order == std::endian::big) {
      swap_numbers(raw, of.width);
    }
    if (of.kind == ZT_KIND_BOOL) {  // ggml takes any byte but 0 as true
      std::replace_if(
          raw.begin(), raw.end(), [](std::byte b) { return b != std::byte{0}; }, std::byte{1});
    }
    return Value::packed(of.kind, items, raw.data());
  }

  Value strings(std::uint64_t items) {
    cursor_.require(items, sizeof(std::uint32_t));
    std::string joined;
    joined.reserve(items * sizeof(std::uint64_t));  // about the length of a token
    std::vector<std::uint64_t> ends;
    ends.reserve(items);
    for (std::uint64_t i = 0; i < items; ++i) {
      joined += string();
      ends.push_back(joined.size());
    }
    return Value::packed(ZT_KIND_TEXT, items, joined.data(), ends.data());
  }

  Value arrays(std::uint64_t items, std::uint64_t depth) {
    // Each inner array is an allocation, so all of a header's count against one limit.
    inner_arrays_ += std::min(items, UINT64_MAX - inner_arrays_);
    check(ZT_LIMIT_KEYS, inner_arrays_);
    if (items == 0 && (header_.nested.empty() || header_.nested.back() != key_)) {
      header_.nested.push_back(key_);
    }
    cursor_.require(items, 2 * sizeof(std::uint32_t));
    std::vector<Value> inner(items);
    std::generate(inner.begin(), inner.end(), [&] { return array(depth + 1); });
    return Value::array(inner);
  }

  void read_table(std::uint64_t tensors) {
    for (std::uint64_t i = 0; i < tensors; ++i) {
      if (measuring_) {
        header_.table.clear();
      }
      TableEntry& entry = header_.table.emplace_back();
      entry.name = string();
      sdk::in_tensor(entry.name, [&] { read_entry(entry); });
    }
  }

  void read_entry(TableEntry& entry) {
    const auto rank = number<std::uint32_t>();
    check(ZT_LIMIT_RANK, rank);
    cursor_.require(rank, sizeof(std::uint32_t));
    entry.shape.resize(rank);
    std::generate(entry.shape.rbegin(), entry.shape.rend(), [&] { return count(); });
    entry.type = number<std::uint32_t>();
    entry.offset = number<std::uint64_t>();
  }

  sdk::Job job_;
  sdk::Cursor cursor_;
  bool measuring_;
  bool measured_;
  std::array<std::uint64_t, ZT_LIMIT_DEPTH + 1> limits_{};
  Header header_;
  std::string key_;  // whose value is being read
  std::uint64_t inner_arrays_ = 0;
};

std::uint64_t alignment_of(const Value& keys) {
  if (!keys.contains(alignment_key)) {
    return default_alignment;
  }
  const std::uint64_t alignment = keys[alignment_key].as_unsigned(alignment_key);
  if (!is_alignment(alignment)) {
    sdk::fail(ZT_ERROR_MALFORMED, alignment_key, " is ", alignment,
              ", and must be a power of two that fits 32 bits");
  }
  return alignment;
}

}  // namespace

Header parse_header(const sdk::Job& job, const sdk::File& file) {
  return sdk::in_file(file, [&] {
    Header header = Parser(job, file).parse();
    header.alignment = alignment_of(header.keys);
    return header;
  });
}

}  // namespace zt::gguf
