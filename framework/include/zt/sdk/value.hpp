// Metadata values: see zt/abi/value.h.
#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "zt/sdk/host.hpp"

namespace zt::sdk {

// Immutable and cheap to copy. The default is null. An `as_` call on another kind is Malformed.
class Value {
 public:
  using Entries = std::vector<std::pair<std::string, Value>>;

  Value() = default;
  Value(const Value& other) : handle_(other.handle_ != nullptr ? other.give() : nullptr) {}
  Value(Value&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Value& operator=(Value other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Value() {
    if (handle_ != nullptr) {
      host().value->release(handle_);
    }
  }

  // Takes ownership of a handle, which may be null.
  static Value adopt(zt_value* handle) {
    Value value;
    value.handle_ = handle;
    return value;
  }
  static Value copy_of(const zt_value* handle) { return adopt(host().value->copy(handle)); }

  // A scalar of a stated kind, from zt_value_view.bits.
  static Value scalar(zt_kind kind, std::uint64_t bits, bool negative = false) {
    auto content = view_of(kind);
    content.bits = bits;
    content.negative = negative;
    return make(content);
  }
  static Value boolean(bool value) { return scalar(ZT_KIND_BOOL, value ? 1 : 0); }
  template <std::integral Integer>
  static Value integer(Integer value, zt_kind kind = ZT_KIND_INTEGER) {
    return scalar(kind, static_cast<std::uint64_t>(value), std::cmp_less(value, 0));
  }
  static Value real(double value) {
    return scalar(ZT_KIND_FLOAT, std::bit_cast<std::uint64_t>(value));
  }
  static Value text(std::string_view value) { return string(ZT_KIND_TEXT, value); }
  static Value bytes(Bytes value) { return string(ZT_KIND_BYTES, sdk::as_text(value)); }
  // `ends` is for text and bytes.
  static Value packed(zt_kind item_kind, std::size_t count, const void* items,
                      const std::uint64_t* ends = nullptr) {
    auto content = view_of(ZT_KIND_ARRAY);
    content.item_kind = item_kind;
    content.count = count;
    content.items = items;
    content.ends = ends;
    return make(content);
  }
  static Value array(const std::vector<Value>& items) {
    std::vector<const zt_value*> handles;
    handles.reserve(items.size());
    for (const Value& item : items) {
      handles.push_back(item.get());
    }
    zt_value* out = nullptr;
    detail::check(host().value->make_array(handles.data(), handles.size(), &out));
    return adopt(out);
  }
  static Value map(const Entries& entries) {
    std::vector<Value> names;
    std::vector<const zt_value*> keys;
    std::vector<const zt_value*> items;
    names.reserve(entries.size());
    keys.reserve(entries.size());
    items.reserve(entries.size());
    for (const auto& [name, item] : entries) {
      keys.push_back(names.emplace_back(text(name)).get());
      items.push_back(item.get());
    }
    zt_value* out = nullptr;
    detail::check(host().value->make_map(keys.data(), items.data(), keys.size(), &out));
    return adopt(out);
  }

  const zt_value* get() const { return handle_; }
  // A handle for the host to own.
  zt_value* give() const { return host().value->copy(get()); }
  zt_value_view view() const {
    auto content = detail::sized<zt_value_view>();
    host().value->view(get(), &content);
    return content;
  }

  zt_kind kind() const { return view().kind; }
  bool is_null() const { return kind() == ZT_KIND_NULL; }
  bool is_integer() const { return is_integer_kind(kind()); }
  bool is_float() const { return kind() >= ZT_KIND_FLOAT && kind() <= ZT_KIND_F64; }
  bool is_text() const { return kind() == ZT_KIND_TEXT; }
  bool is_array() const { return kind() == ZT_KIND_ARRAY; }
  bool is_map() const { return kind() == ZT_KIND_MAP; }

  // `what` names the value in the error: "the shape of 'w'".
  bool as_bool(std::string_view what = "a value") const {
    expect(kind() == ZT_KIND_BOOL, what, "true or false");
    return view().bits != 0;
  }
  std::uint64_t as_unsigned(std::string_view what = "a value") const {
    const auto content = view();
    expect(is_integer_kind(content.kind) && !content.negative, what,
           "an integer that is not negative");
    return content.bits;
  }
  std::int64_t as_signed(std::string_view what = "a value") const {
    const auto value = static_cast<std::int64_t>(view().bits);
    expect(is_integer() && view().negative == (value < 0), what, "a signed 64-bit integer");
    return value;
  }
  double as_double(std::string_view what = "a value") const {
    const auto content = view();
    if (is_integer()) {
      return content.negative ? -1 - static_cast<double>(~content.bits)
                              : static_cast<double>(content.bits);
    }
    expect(is_float(), what, "a number");
    return content.kind == ZT_KIND_F32
               ? std::bit_cast<float>(static_cast<std::uint32_t>(content.bits))
               : std::bit_cast<double>(content.bits);
  }
  // Of text or bytes. It lives as long as this value.
  std::string_view as_text(std::string_view what = "a value") const {
    const auto content = view();
    expect(content.kind == ZT_KIND_TEXT || content.kind == ZT_KIND_BYTES, what, "text");
    return detail::view(content.bytes);
  }

  // Of an array or a map; 0 for anything else.
  std::size_t size() const { return view().count; }
  Value item(std::size_t index) const { return adopt(host().value->item(get(), index)); }
  Value key(std::size_t index) const { return adopt(host().value->key(get(), index)); }
  // Null if this is no map or lacks the key.
  Value operator[](std::string_view name) const {
    return adopt(host().value->find(get(), detail::str(name)));
  }
  bool contains(std::string_view name) const { return (*this)[name].get() != nullptr; }

  bool operator==(const Value& other) const { return host().value->equal(get(), other.get()); }

  std::string to_json(zt_json_flags flags = 0) const {
    zt_value* out = nullptr;
    detail::check(host().value->to_json(get(), flags, &out));
    return std::string(adopt(out).as_text());
  }

 private:
  static bool is_integer_kind(zt_kind kind) {
    return kind >= ZT_KIND_INTEGER && kind <= ZT_KIND_U64;
  }
  static zt_value_view view_of(zt_kind kind) {
    auto content = detail::sized<zt_value_view>();
    content.kind = kind;
    return content;
  }
  static Value make(const zt_value_view& content) {
    zt_value* out = nullptr;
    detail::check(host().value->make(&content, &out));
    return adopt(out);
  }
  static Value string(zt_kind kind, std::string_view value) {
    auto content = view_of(kind);
    content.bytes = detail::str(value);
    return make(content);
  }
  static void expect(bool holds, std::string_view what, std::string_view wanted) {
    if (!holds) {
      fail(ZT_ERROR_MALFORMED, what, " must be ", wanted);
    }
  }

  zt_value* handle_ = nullptr;
};

}  // namespace zt::sdk
