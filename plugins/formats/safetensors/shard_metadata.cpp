#include "safetensors/shard_metadata.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "safetensors/format.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::safetensors {
namespace {

using sdk::Value;

constexpr std::size_t longest_repeated = 4096;
// In all, so that a set's size is not the product of its shards and its keys.
constexpr std::size_t repeated_bytes = 16384;

// Takes the entry's size from `room` if every shard is to have it. Loaders look for "format".
bool is_repeated(const std::pair<std::string, Value>& entry, std::size_t& room) {
  const std::size_t length = entry.second.as_text().size();
  const std::size_t size = entry.first.size() + length;
  if (length > longest_repeated || entry.first.starts_with("ztconvert.") ||
      (size > room && entry.first != "format")) {
    return false;
  }
  room -= std::min(room, size);
  return true;
}

std::vector<std::string> keys_of(const Value::Entries& entries) {
  std::vector<std::string> keys;
  keys.reserve(entries.size());
  for (const auto& entry : entries) {
    keys.push_back(entry.first);
  }
  return keys;
}

// A shard's own values. One lapses when the model's value has been edited.
std::unordered_map<std::string, Value> own_values(const Value& attributes, const Value& hints) {
  std::unordered_map<std::string, Value> values;
  const Value all = hints[hint::own];
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Value own = all.item(i);
    const std::string key = sdk::text_or(own.item(0), "");
    if (attributes.contains(key) && attributes[key] == own.item(1) && own.item(2).is_text()) {
      values.emplace(key, own.item(2));
    }
  }
  return values;
}

}  // namespace

MergedMetadata merge_metadata(const std::vector<Value>& shards) {
  if (shards.size() == 1) {
    return {shards.front(), {Value::Entries()}, {}};
  }
  Value::Entries merged;
  std::unordered_map<std::string, Value> firsts;
  std::set<std::string> disputed;
  std::vector<Value::Entries> hints;
  for (const Value& map : shards) {
    const Value::Entries shard = sdk::entries_of(map);
    std::vector<Value> own;
    for (const auto& [key, value] : shard) {
      const auto [first, is_new] = firsts.try_emplace(key, value);
      if (is_new) {
        merged.emplace_back(key, value);
      } else if (first->second != value) {
        own.push_back(Value::array({Value::text(key), first->second, value}));
        disputed.insert(key);
      }
    }
    hints.push_back({{hint::keys, sdk::hint_names(keys_of(shard))},
                     {hint::own, own.empty() ? Value() : Value::array(own)}});
  }
  return {Value::map(merged), std::move(hints), {disputed.begin(), disputed.end()}};
}

std::vector<Value::Entries> spread_metadata(const Value& attributes,
                                            const std::vector<Value>& hints) {
  std::vector<Value::Entries> shards(hints.size());
  std::unordered_set<std::string> placed;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const auto own = own_values(attributes, hints[i]);
    std::unordered_set<std::string> seen;
    for (const std::string& key : sdk::names_in(hints[i][hint::keys])) {
      if (attributes.contains(key) && seen.insert(key).second) {
        shards[i].emplace_back(key, own.contains(key) ? own.at(key) : attributes[key]);
        placed.insert(key);
      }
    }
  }
  std::size_t room = repeated_bytes;
  for (const auto& entry : sdk::entries_of(attributes)) {
    const std::size_t takers = placed.contains(entry.first) ? 0
                               : is_repeated(entry, room)   ? shards.size()
                                                            : 1;
    for (std::size_t i = 0; i < takers; ++i) {
      shards[i].push_back(entry);
    }
  }
  return shards;
}

std::vector<std::string> conflicting_keys(const Value& attributes, const Value& file_hints) {
  std::set<std::string> keys;
  for (std::size_t i = 0; i < file_hints.size(); ++i) {
    for (const auto& own : own_values(attributes, file_hints.item(i))) {
      keys.insert(own.first);
    }
  }
  return {keys.begin(), keys.end()};
}

}  // namespace zt::safetensors
