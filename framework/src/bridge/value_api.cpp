#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "bridge/services.hpp"

namespace zt::bridge {
namespace {

using Kind = Value::Kind;
static_assert(static_cast<zt_kind>(Kind::Map) == ZT_KIND_MAP, "Value::Kind follows zt_kind");

Kind import_kind(zt_kind kind) {
  require_of_plugin(kind <= ZT_KIND_MAP, "the plugin made a value of the unknown kind {}", kind);
  return static_cast<Kind>(kind);
}

Value import_packed(const zt_value_view& content) {
  PackedArray array{.kind = import_kind(content.item_kind), .count = content.count};
  if (content.count == 0) {
    return Value::array({}, array.kind);
  }
  Checked length = checked_mul(content.count, packed_width(array.kind));
  if (array.kind == Kind::Text || array.kind == Kind::Bytes) {
    array.ends.assign(content.ends, content.ends + content.count);
    length = std::ranges::is_sorted(array.ends) ? Checked(array.ends.back()) : std::nullopt;
  } else if (length == 0U) {
    length = std::nullopt;
  }
  require_of_plugin(length.has_value(), "the plugin made a packed array that contradicts itself");
  array.items = view({static_cast<const char*>(content.items), *length});
  if (array.kind == Kind::Bool && array.items.find_first_not_of({"\0\1", 2}) != std::string::npos) {
    fail(ErrorKind::Malformed, "a bool is neither 0 nor 1");
  }
  return ValueStorage::pack(std::move(array));
}

Value import_value(const zt_value_view& content) {
  switch (const Kind kind = import_kind(content.kind)) {
    case Kind::Null:
      return {};
    case Kind::Text:
      return view(content.bytes);
    case Kind::Bytes:
      return Value::bytes(as_bytes(view(content.bytes)));
    case Kind::Array:
      return import_packed(content);
    default:
      return Value::from_bits(kind, content.bits, content.negative);
  }
}

void make(const zt_value_view* content, zt_value** out) {
  *out = give(import_value(read_struct(content)));
}

void make_array(const zt_value* const* items, std::size_t count, zt_value** out) {
  *out = give(map_to_array(std::span(items, count), value_of));
}

void make_map(const zt_value* const* keys, const zt_value* const* items, std::size_t count,
              zt_value** out) {
  std::vector<Value::Entry> entries(count);
  for (std::size_t i = 0; i < count; ++i) {
    entries[i] = {value_of(keys[i]), value_of(items[i])};
  }
  *out = give(Value::map(std::move(entries)));
}

void view_value(const zt_value* handle, zt_value_view* out) {
  const Value& value = value_of(handle);
  zt_value_view content{};
  content.kind = static_cast<zt_kind>(value.kind());
  content.negative = value.negative();
  content.bits = value.bits();
  content.bytes = str(value.as_text().value_or(std::string_view()));
  content.count = value.size();
  if (const PackedArray* array = ValueStorage::packed(value)) {
    content.item_kind = static_cast<zt_kind>(array->kind);
    content.items = array->items.data();
    content.ends = array->ends.data();
  }
  write_struct(out, content);
}

zt_value* item(const zt_value* handle, std::size_t index) {
  return index < value_of(handle).size() ? give(handle->value.item(index)) : nullptr;
}

zt_value* key(const zt_value* handle, std::size_t index) {
  const auto entries = value_of(handle).entries();
  return index < entries.size() ? give(entries[index].first) : nullptr;
}

zt_value* find(const zt_value* handle, zt_str name) {
  const Value* found = value_of(handle).find(view(name));
  return found != nullptr ? give(*found) : nullptr;
}

bool equal(const zt_value* a, const zt_value* b) { return value_of(a) == value_of(b); }

void serialize_json(const zt_value* handle, zt_json_flags flags, zt_value** out) {
  const JsonStyle style{.indented = (flags & ZT_JSON_INDENTED) != 0,
                        .ascii = (flags & ZT_JSON_ASCII) != 0};
  const JsonTags tags = (flags & ZT_JSON_TAGGED) != 0 ? JsonTags::Exact : JsonTags::None;
  *out = give(write_json(value_of(handle), style, tags));
}

zt_value* copy(const zt_value* handle) {
  if (handle != nullptr && std::atomic_ref(handle->owners).load() != 0) {
    ++std::atomic_ref(handle->owners);
    return const_cast<zt_value*>(handle);
  }
  return handle != nullptr ? give(handle->value) : nullptr;
}

void release(zt_value* handle) {
  release_handle(handle != nullptr && --std::atomic_ref(handle->owners) == 0 ? handle : nullptr);
}

}  // namespace

zt_value* give(Value value) {
  return std::make_unique<zt_value>(zt_value{std::move(value), 1}).release();
}

Value take(zt_value* handle) {
  return value_of(std::unique_ptr<zt_value, decltype(&release)>(handle, release).get());
}

const zt_value_api value_api = {sizeof(zt_value_api),
                                guarded<make>,
                                guarded<make_array>,
                                guarded<make_map>,
                                view_value,
                                item,
                                key,
                                find,
                                equal,
                                guarded<serialize_json>,
                                copy,
                                release};

}  // namespace zt::bridge
