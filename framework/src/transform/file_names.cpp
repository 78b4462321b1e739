// File names that state a model's type.

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "base/value_storage.hpp"
#include "transform/steps.hpp"

namespace zt {
namespace {

// "q4_k" for "vendor.q4_k/1".
std::string short_name(std::string_view id) {
  id.remove_prefix(id.find('.') + 1);
  return std::string(id.substr(0, id.find('/')));
}

using Types = std::vector<std::string>;

Types type_names(const Vocabulary& vocabulary) {
  Types names = {"bf16", "f16", "f32", "f64", "fp8", "fp16", "fp32", "fp64"};
  for (const std::string& id : vocabulary.ids()) {
    if (short_name(id).find_first_of("0123456789") != std::string::npos) {
      names.push_back(short_name(id));
    }
  }
  return names;
}

// Of the longest type at the start of `text`, with any suffix of a mixture: "q4_k_m". 0 if none.
std::size_t type_length(std::string_view text, const Types& types) {
  std::size_t longest = 0;
  for (const std::string& type : types) {
    for (const char* suffix : {"", "_s", "_m", "_l", "_xl", "_moe"}) {
      const std::string word = type + suffix;
      if (text.starts_with(word) && text.substr(word.size()).find_first_of("-_.") == 0) {
        longest = std::max(longest, word.size());
      }
    }
  }
  return longest;
}

// The last type in the name gives way, and the new one is spelled in its manner.
std::string retyped(std::string name, const Types& types, std::string type) {
  const std::string lower = to_lower(name);
  std::pair<std::size_t, std::size_t> found;
  for (std::size_t at = 0; at < name.size();
       at = std::min(lower.find_first_of("-_.", at), name.size()) + 1) {
    if (const std::size_t length = type_length(std::string_view(lower).substr(at), types)) {
      found = {at, length};
      at += length;
    }
  }
  const auto [at, length] = found;
  if (lower.compare(at, 2, "fp") == 0 && parse_dtype(type) && type[0] == 'f') {
    type.insert(1, "p");
  }
  if (name.compare(at, length, lower, at, length) != 0) {
    std::ranges::transform(type, type.begin(), [](unsigned char c) { return std::toupper(c); });
  }
  return length != 0 ? name.replace(at, length, type) : name;
}

Value with_names(const Value& entry, const Types& types, const std::string& type) {
  std::vector<Value::Entry> entries(entry.entries().begin(), entry.entries().end());
  for (auto& [key, item] : entries) {
    item = key.as_text() == "name" && item.is_text()
               ? Value(retyped(std::string(*item.as_text()), types, type))
               : with_names(item, types, type);
  }
  if (!entry.is_array() || entry.item_kind() != Value::Kind::Null) {
    return entry.is_map() ? Value::map(std::move(entries)) : entry;
  }
  return map_to_array(items_of(entry),
                      [&](const Value& item) { return with_names(item, types, type); });
}

}  // namespace

void retype_file_names(const Vocabulary& vocabulary, Catalog& catalog, std::string_view type) {
  if (catalog.origin["formats"].size() != 0) {
    catalog.origin = with_names(catalog.origin, type_names(vocabulary), short_name(type));
  }
}

}  // namespace zt
