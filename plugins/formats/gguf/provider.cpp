#include "gguf/gguf.hpp"

#include <algorithm>
#include <unordered_map>

#include "common/shards.hpp"
#include "gguf/data_section.hpp"
#include "gguf/file_set.hpp"
#include "gguf/folding.hpp"
#include "zt/sdk/hints.hpp"
#include "zt/sdk/host.hpp"

namespace zt::gguf {
namespace {

using sdk::Value;

// The keys of all parts, less those that only describe the split.
Value merged_keys(const std::vector<Header>& parts) {
  if (parts.size() == 1) {
    return parts.front().keys;
  }
  Value::Entries merged;
  std::unordered_map<std::string, Value> seen;
  for (const Header& part : parts) {
    for (const auto& [key, value] : sdk::entries_of(part.keys)) {
      const auto [first, is_new] = seen.try_emplace(key, value);
      if (is_split_key(key) || (!is_new && key == alignment_key)) {
        continue;
      }
      if (is_new) {
        merged.emplace_back(key, value);
      } else if (first->second != value) {
        sdk::fail(ZT_ERROR_MALFORMED, "the key '", key, "' has another value in ", part.file.path(),
                  " than in an earlier part; they are not from one split");
      }
    }
  }
  return Value::map(merged);
}

Value part_hints(const Header& header, const DataSection& section, bool split) {
  Value::Entries hints = {{hint::unpadded, sdk::hint_flag(section.unpadded)}};
  if (split) {
    std::vector<std::string> keys;
    for (const auto& entry : sdk::entries_of(header.keys)) {
      keys.push_back(entry.first);
    }
    hints.emplace_back(hint::keys, sdk::hint_names(keys));
    hints.emplace_back(hint::empty, sdk::hint_flag(header.table.empty()));
  }
  return sdk::hint_map(hints);
}

Value origin_of(const FileSet& set, bool from_folder, const std::vector<Value>& parts,
                const Value& folded) {
  const Header& first = set.parts.front();
  const bool named = (from_folder || parts.size() > 1) && set.name != default_name;
  return sdk::hint_map(
      {{hint::version, first.version == 2 ? Value::integer(2) : Value()},
       {hint::name, named ? Value::text(set.name) : Value()},
       {hint::nested, first.nested.empty() ? Value() : sdk::hint_names(first.nested)},
       {hint::folded, folded},
       {hint::parts, parts.front().is_null() ? Value() : Value::array(parts)}});
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const FileSet set = open_file_set(job, input);
  const bool split = set.parts.size() > 1;
  sdk::Checkpoint checkpoint{.kind = split ? ZT_SOURCE_SHARDED : ZT_SOURCE_FILE,
                             .attributes = merged_keys(set.parts)};
  TensorTypes types(job);
  Unfolder unfolder(job, checkpoint.attributes);
  std::vector<Value> hints;
  for (const Header& header : set.parts) {
    DataSection section = locate_tensors(job, header, types);
    const Value number = split ? Value::integer(hints.size()) : Value();
    for (sdk::Tensor& tensor : section.tensors) {
      tensor.origin = number;
      unfolder.unfold(tensor);
      catalog.add(tensor);
    }
    hints.push_back(part_hints(header, section, split));
    checkpoint.files.push_back(header.file);
  }
  checkpoint.origin = origin_of(set, !input.file, hints, unfolder.stored_shapes());
  catalog.describe(checkpoint);
}

bool probe(const sdk::Job& /*job*/, const sdk::Input& input) {
  if (input.file) {
    return false;  // a file is known by its magic
  }
  const std::vector<std::string> names = input.folder.list();
  const auto holds = [&](std::string_view suffix) {
    return std::any_of(names.begin(), names.end(),
                       [&](const std::string& name) { return common::has_suffix(name, suffix); });
  };
  // Beside Safetensors weights, a GGUF is a copy of the folder's model.
  return holds(".gguf") && !holds(".safetensors");
}

}  // namespace

sdk::Provider provider() {
  return {.name = "gguf",
          .extensions = {".gguf"},
          .markers = {"*.gguf"},
          .magics = {{.bytes = magic}},
          .probe = probe,
          .open = open};
}

}  // namespace zt::gguf
