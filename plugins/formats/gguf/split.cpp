#include "gguf/split.hpp"

#include <algorithm>
#include <unordered_set>

#include "common/shards.hpp"
#include "gguf/format.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::gguf {
namespace {

using sdk::Value;

// A part of a split, before its number is known.
struct Part {
  std::vector<std::size_t> tensors;
  std::vector<std::string> keys;  // by name
  bool unpadded = false;
};

void drop_split_keys(Value::Entries& keys) {
  std::erase_if(keys, [](const auto& entry) { return is_split_key(entry.first); });
}

std::vector<Part> fresh_parts(const sdk::Model& model, std::uint64_t limit,
                              std::uint64_t alignment) {
  std::vector<Part> parts;
  for (auto& tensors : common::cut_by_size(model.tensors, limit, alignment)) {
    // A part is a file of its own, so it must state an unusual alignment itself.
    const bool aligned = !parts.empty() && alignment != default_alignment;
    parts.push_back({std::move(tensors), {}});
    if (aligned) {
      parts.back().keys.emplace_back(alignment_key);
    }
  }
  return parts;
}

// The source's parts, less those that have lost all their tensors.
std::vector<Part> hinted_parts(const sdk::Model& model, const Value& hints, bool realigned) {
  common::Cuts cuts = common::cut_by_hints(model.tensors, hints.size(),
                                           [](const sdk::Tensor& tensor) { return tensor.origin; });
  std::vector<Part> parts;
  for (std::size_t i = 0; i < cuts.size(); ++i) {
    const Value own = hints.item(i);
    if (!cuts[i].empty() || sdk::is_set(own[hint::empty]) || i == 0) {
      parts.push_back(
          {std::move(cuts[i]), sdk::names_in(own[hint::keys]), sdk::is_set(own[hint::unpadded])});
      if (realigned) {
        parts.back().keys.emplace_back(alignment_key);
      }
    }
  }
  return parts;
}

// The first part takes the keys that no part names, and every part ends with the split's own.
void complete_keys(std::vector<Part>& parts, const Value::Entries& keys) {
  std::unordered_set<std::string> named;
  for (const Part& part : parts) {
    named.insert(part.keys.begin(), part.keys.end());
  }
  std::vector<std::string>& first = parts.front().keys;
  const bool fresh = first.empty();
  std::vector<std::string> unnamed;
  for (const auto& entry : keys) {
    if (fresh || !named.contains(entry.first)) {
      unnamed.push_back(entry.first);
    }
  }
  first.insert(std::find_if(first.begin(), first.end(), is_split_key), unnamed.begin(),
               unnamed.end());
  for (Part& part : parts) {
    for (const std::string_view key : {split_number_key, split_tensors_key, split_count_key}) {
      part.keys.emplace_back(key);
    }
  }
}

// Each name once, if it still has a value.
Value::Entries look_up(const std::vector<std::string>& names, const Value& keys,
                       const Value& split_keys) {
  Value::Entries entries;
  std::unordered_set<std::string_view> seen;
  for (const std::string& name : names) {
    const Value value = (is_split_key(name) ? split_keys : keys)[name];
    if (!value.is_null() && seen.insert(name).second) {
      entries.emplace_back(name, value);
    }
  }
  return entries;
}

std::vector<PlannedFile> split_files(const sdk::Model& model, std::string_view name,
                                     Value::Entries keys, std::vector<Part> parts) {
  if (parts.size() > UINT16_MAX) {
    sdk::fail(sdk::Remedy{"max_shard_size", "SIZE"}, ZT_ERROR_INVALID_INPUT, "that makes ",
              parts.size(), " parts, and a split has at most ", UINT16_MAX,
              ", so they must be larger");
  }
  drop_split_keys(keys);
  complete_keys(parts, keys);
  const Value values = Value::map(keys);
  const std::vector<std::string> names = common::shard_names(name, parts.size());
  std::vector<PlannedFile> files;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Value split_keys = Value::map(
        {{std::string(split_number_key), Value::integer(i, ZT_KIND_U16)},
         {std::string(split_tensors_key), Value::integer(model.tensors.size(), ZT_KIND_I32)},
         {std::string(split_count_key), Value::integer(parts.size(), ZT_KIND_U16)}});
    files.push_back({names[i], look_up(parts[i].keys, values, split_keys),
                     std::move(parts[i].tensors), parts[i].unpadded});
  }
  return files;
}

// The split keys that another tool's merge left behind stay, as long as they are harmless.
void drop_stale_split_keys(const sdk::Model& model, Value::Entries& keys) {
  if (sdk::number_or(model.attributes[split_count_key], 0) > 1) {
    drop_split_keys(keys);
  }
  for (auto& [key, value] : keys) {
    if (key == split_tensors_key && value.kind() == ZT_KIND_I32) {
      value = Value::integer(model.tensors.size(), ZT_KIND_I32);
    }
  }
}

}  // namespace

std::uint64_t alignment_in(const Value::Entries& keys) {
  for (const auto& [key, value] : keys) {
    if (key == alignment_key) {
      const std::uint64_t alignment = sdk::number_or(value, 0);
      if (!is_alignment(alignment)) {
        sdk::fail(sdk::Remedy{"align", "BYTES"}, ZT_ERROR_INVALID_INPUT, alignment_key,
                  " must be a power of two that fits 32 ",
                  "bits, so it must be removed or replaced");
      }
      return alignment;
    }
  }
  return default_alignment;
}

std::vector<PlannedFile> plan_files(const sdk::Model& model, const sdk::Output& output,
                                    Value::Entries keys) {
  const Value hints = model.origin[hint::parts];
  const bool to_folder = output.name().empty();
  const std::string name =
      to_folder ? sdk::text_or(model.origin[hint::name], default_name) : std::string(output.name());
  std::vector<Part> parts = to_folder && output.max_shard_size() == 0 && hints.size() > 1
                                ? hinted_parts(model, hints, output.alignment() != 0)
                                : fresh_parts(model, output.max_shard_size(), alignment_in(keys));
  if (parts.size() > 1) {
    return split_files(model, name, std::move(keys), std::move(parts));
  }
  drop_stale_split_keys(model, keys);
  const bool unpadded = hints.size() == 1 && sdk::is_set(hints.item(0)[hint::unpadded]);
  return {{name, std::move(keys), std::move(parts.front().tensors), unpadded}};
}

}  // namespace zt::gguf
