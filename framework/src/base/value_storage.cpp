#include "base/value.hpp"

#include <array>
#include <cstring>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/text_index.hpp"

static_assert(std::endian::native == std::endian::little, "only little-endian hosts are supported");

namespace zt {
namespace {

using Kind = Value::Kind;

struct ArrayNode {
  PackedArray packed{};  // its kind is Null where `mixed` has the items
  std::vector<Value> mixed{};
};

struct MapNode {
  static constexpr std::size_t most_without_index = 16;

  std::vector<Value::Entry> entries;
  TextIndex index;  // of the text keys, in a large map

  const Value* find(std::string_view key) const {
    if (entries.size() > most_without_index) {
      const std::size_t found = index[key];
      return found != SIZE_MAX ? &entries[found].second : nullptr;
    }
    for (const auto& [name, item] : entries) {
      if (name.is_text() && name.as_text() == key) {
        return &item;
      }
    }
    return nullptr;
  }
};

bool is_string(Kind kind) { return kind == Kind::Text || kind == Kind::Bytes; }

Value unpack(const PackedArray& array, std::size_t index) {
  if (is_string(array.kind)) {
    const std::string_view text = array.string(index);
    return array.kind == Kind::Text ? Value(text) : Value::bytes(as_bytes(text));
  }
  const std::size_t width = packed_width(array.kind);
  std::uint64_t bits = 0;
  std::memcpy(&bits, array.items.data() + (index * width), width);
  const bool is_signed = array.kind >= Kind::Integer && array.kind <= Kind::I64;
  const bool negative = is_signed && bits >> ((8 * width) - 1) != 0;
  if (negative && width < 8) {
    bits |= ~std::uint64_t{0} << (8 * width);
  }
  return Value::from_bits(array.kind, bits, negative);
}

// Indexes the map, and gives a key that is repeated.
const Value* index_keys(MapNode& node) {
  if (node.entries.size() > MapNode::most_without_index) {
    node.index = TextIndex(map_to_vector(node.entries, [](const Value::Entry& entry) {
      return entry.first.is_text() ? *entry.first.as_text() : std::string_view();
    }));
  }
  if (node.index.distinct() == node.entries.size()) {
    return nullptr;
  }
  std::unordered_set<std::string> others;
  for (const auto& [key, item] : node.entries) {
    if (key.is_text() ? node.find(*key.as_text()) != &item : !others.insert(to_json(key)).second) {
      return &key;
    }
  }
  return nullptr;
}

}  // namespace

std::size_t packed_width(Kind kind) {
  static constexpr std::array<std::uint8_t, 18> widths = {0, 1, 8, 1, 2, 4, 8, 1, 2,
                                                          4, 8, 8, 4, 8, 0, 0, 0, 0};
  return widths.at(static_cast<std::size_t>(kind));
}

std::string_view PackedArray::string(std::size_t index) const {
  const std::uint64_t start = index == 0 ? 0 : ends[index - 1];
  return std::string_view(items).substr(start, ends[index] - start);
}

Value ValueStorage::pack(PackedArray array, std::vector<Value> mixed) {
  Value value;
  value.kind_ = Kind::Array;
  value.storage_ = std::make_shared<const ArrayNode>(ArrayNode{std::move(array), std::move(mixed)});
  return value;
}

const PackedArray* ValueStorage::packed(const Value& value) {
  const auto* node =
      value.is_array() ? static_cast<const ArrayNode*>(value.storage_.get()) : nullptr;
  return node != nullptr && node->packed.kind != Kind::Null ? &node->packed : nullptr;
}

// Whether the next item, of this kind, is packed. If not, the items so far are unpacked.
bool ArrayBuilder::packs(Kind kind) {
  if (size() == 0 && (packed_width(kind) != 0 || is_string(kind))) {
    packed_.kind = kind;
  }
  if (kind != Kind::Null && kind == packed_.kind) {
    return true;
  }
  for (std::size_t i = 0; i < packed_.count; ++i) {
    mixed_.push_back(unpack(packed_, i));
  }
  packed_ = {};
  return false;
}

void ArrayBuilder::add(Value item) {
  const bool too_wide = item.kind() == Kind::Integer && !item.as_signed();
  if (!packs(too_wide ? Kind::Null : item.kind())) {
    mixed_.push_back(std::move(item));
    return;
  }
  if (const auto text = item.as_text()) {
    packed_.items += *text;
    packed_.ends.push_back(packed_.items.size());
  } else {
    const std::uint64_t bits = item.bits();
    packed_.items.append(reinterpret_cast<const char*>(&bits), packed_width(item.kind()));
  }
  ++packed_.count;
}

Value ArrayBuilder::finish(Kind item_kind) && {
  if (size() == 0) {
    packs(item_kind);
  }
  return ValueStorage::pack(std::move(packed_), std::move(mixed_));
}

Value Value::array(std::vector<Value> items, Kind item_kind) {
  ArrayBuilder builder;
  for (Value& item : items) {
    builder.add(std::move(item));
  }
  return std::move(builder).finish(item_kind);
}

Value Value::map() { return map({}); }

const Value* ValueStorage::take_map(std::vector<Value::Entry>& entries, Value& map) {
  auto node = std::make_shared<MapNode>();
  node->entries.swap(entries);
  if (const Value* key = index_keys(*node)) {
    node->entries.swap(entries);
    return key;
  }
  map = {};
  map.kind_ = Kind::Map;
  map.storage_ = std::move(node);
  return nullptr;
}

Value Value::map(std::vector<Entry> entries) {
  Value value;
  if (const Value* key = ValueStorage::take_map(entries, value)) {
    fail(ErrorKind::Malformed, "the key {} is repeated", to_json(*key));
  }
  return value;
}

std::size_t Value::size() const {
  if (is_array()) {
    const auto& node = *static_cast<const ArrayNode*>(storage_.get());
    return node.packed.count + node.mixed.size();
  }
  return entries().size();
}

Value Value::item(std::size_t index) const {
  if (index >= size()) {
    fail(ErrorKind::NotFound, "there is no item {} in a value with {}", index, size());
  }
  if (is_map()) {
    return entries()[index].second;
  }
  const auto& node = *static_cast<const ArrayNode*>(storage_.get());
  return node.mixed.empty() ? unpack(node.packed, index) : node.mixed[index];
}

Kind Value::item_kind() const {
  const PackedArray* array = ValueStorage::packed(*this);
  return array != nullptr ? array->kind : Kind::Null;
}

std::span<const Value::Entry> Value::entries() const {
  return is_map() ? static_cast<const MapNode*>(storage_.get())->entries : std::span<const Entry>();
}

const Value* Value::find(std::string_view key) const {
  return is_map() ? static_cast<const MapNode*>(storage_.get())->find(key) : nullptr;
}

const Value& Value::operator[](std::string_view key) const {
  static const Value null;
  const Value* item = find(key);
  return item != nullptr ? *item : null;
}

std::string text_of(const Value& value) { return std::string(value.as_text().value_or("")); }

std::vector<Value> items_of(const Value& array) {
  std::vector<Value> items(array.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = array.item(i);
  }
  return items;
}

std::vector<std::string> texts_of(const Value& array) {
  return map_to_vector(items_of(array), text_of);
}

Value with_entry(const Value& map, std::string_view key, Value item) {
  return with_entries(map, Value::map({{key, std::move(item)}}));
}

Value with_entries(const Value& map, const Value& more) {
  auto entries = map_to_vector(map.entries(), [&](const Value::Entry& entry) {
    const Value* newer = entry.first.is_text() ? more.find(*entry.first.as_text()) : nullptr;
    return Value::Entry(entry.first, newer != nullptr ? *newer : entry.second);
  });
  const auto is_new = [&](const auto& entry) { return map.find(text_of(entry.first)) == nullptr; };
  std::ranges::copy_if(more.entries(), std::back_inserter(entries), is_new);
  return Value::map(std::move(entries));
}

Value without_entry(const Value& map, std::string_view key) {
  const Value* gone = map.find(key);
  if (map.is_map() && gone == nullptr) {
    return map;
  }
  std::vector<Value::Entry> entries;
  std::ranges::copy_if(map.entries(), std::back_inserter(entries),
                       [&](const auto& entry) { return &entry.second != gone; });
  return Value::map(std::move(entries));
}

}  // namespace zt
