#include "runtimes/common/architectures/config.hpp"

#include <algorithm>

#include "common/runtime/names.hpp"

namespace zt::architectures {

using sdk::Value;

Value read_config(const sdk::Job& job, const sdk::Source& source) {
  const auto text = source.attachment(job, config_name);
  try {
    Value config = text ? job.parse_json(*text) : Value();
    if (text && !config.is_map()) {
      sdk::fail(ZT_ERROR_MALFORMED, "it is no JSON object");
    }
    return config;
  } catch (sdk::Error& error) {
    error.cause = sdk::concat(config_name, " cannot be read: ", error.cause);
    throw;
  }
}

void write_json(const sdk::Edit& edit, std::string_view name, const Value& object) {
  edit.set_attachment(name, Value::text(object.to_json(ZT_JSON_INDENTED) + "\n"));
}

bool has_path(Value object, std::string_view path) {
  const std::size_t dot = path.rfind('.');
  return dot == std::string_view::npos
             ? object.contains(path)
             : at_path(std::move(object), path.substr(0, dot)).contains(path.substr(dot + 1));
}

Value at_path(Value object, std::string_view path) {
  while (!path.empty()) {
    object = object[common::take_word(path, '.')];
  }
  return object;
}

Value with_path(const Value& object, std::string_view path, const Value& value) {
  constexpr std::ptrdiff_t deepest = 32;
  if (std::ranges::count(path, '.') > deepest) {
    sdk::fail(ZT_ERROR_MALFORMED, "a path in ", config_name, " has more than ", deepest, " dots");
  }
  const std::string_view key = common::take_word(path, '.');
  Value::Entries entries = sdk::entries_of(object);
  const auto known = std::ranges::find(entries, key, &Value::Entries::value_type::first);
  Value& item = (known != entries.end() ? *known : entries.emplace_back(key, Value())).second;
  item = path.empty() ? value : with_path(item, path, value);
  return Value::map(entries);
}

Value language_model_config(const Value& config) {
  const Value inner = config["text_config"];
  Value::Entries entries = sdk::entries_of(inner);
  // The whole model ties the head, whatever its language model says.
  const bool ties = sdk::is_set(config["tie_word_embeddings"]);
  std::erase_if(entries,
                [&](const auto& entry) { return ties && entry.first == "tie_word_embeddings"; });
  for (auto& entry : sdk::entries_of(config)) {
    if (!inner.contains(entry.first) || (ties && entry.first == "tie_word_embeddings")) {
      entries.push_back(std::move(entry));
    }
  }
  return Value::map(entries);
}

}  // namespace zt::architectures
