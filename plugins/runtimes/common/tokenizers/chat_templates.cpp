#include "chat_templates.hpp"

#include <absl/strings/ascii.h>

#include <map>

namespace zt::tokenizers {
namespace {

using sdk::Value;
using Templates = std::map<std::string, std::string>;

constexpr std::string_view default_name = "default";
constexpr std::string_view extension = ".jinja";

Templates templates_in_files(const Folder& folder) {
  Templates templates;
  if (auto text = folder.read("chat_template.jinja")) {
    templates.emplace(default_name, *std::move(text));
  }
  for (const std::string& file : folder.names()) {
    if (file.starts_with(chat_templates_folder) && file.ends_with(extension)) {
      const std::string name = file.substr(chat_templates_folder.size());
      templates.emplace(name.substr(0, name.size() - extension.size()),
                        folder.read(file).value_or(""));
    }
  }
  return templates;
}

// Text, a list of {name, template}, or an object of texts.
Templates templates_in(const Value& setting) {
  Templates templates;
  if (setting.is_array() || setting.is_map()) {
    for (std::size_t i = 0; i < setting.size(); ++i) {
      const Value item = setting.item(i);
      const Value name = setting.is_map() ? setting.key(i) : item["name"];
      const Value text = setting.is_map() ? item : item["template"];
      templates[std::string(name.as_text("the name of a chat_template"))] =
          text.as_text("a chat_template");
    }
  } else if (!setting.is_null()) {
    templates.emplace(default_name, setting.as_text("chat_template"));
  }
  return templates;
}

void check_text(std::string_view name, std::string_view text) {
  if (!is_utf8(name) || !is_utf8(text)) {
    sdk::fail(ZT_ERROR_MALFORMED, "the chat template ", in_quotes(name), " is not UTF-8");
  }
}

}  // namespace

Value::Entries chat_template_keys(const Folder& folder) {
  Templates templates = templates_in_files(folder);
  if (templates.empty()) {
    templates = templates_in(folder.setting("chat_template"));
  }
  if (templates.empty()) {
    templates = templates_in(folder.read_json("chat_template.json")["chat_template"]);
  }
  folder.job().check_limit(ZT_LIMIT_KEYS, templates.size(), "the count of chat templates");

  Value::Entries keys;
  Templates named;
  for (const auto& [name, text] : templates) {
    check_text(name, text);
    std::string word = name;
    std::ranges::replace_if(word, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    if (name == default_name) {
      keys.emplace_back(chat_template_key, Value::text(text));
    } else if (word.empty() || !named.emplace(word, text).second) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the chat template ", in_quotes(name),
                " needs a name of its own in letters and digits");
    }
  }
  Texts names;
  for (const auto& [name, text] : named) {
    keys.emplace_back(sdk::concat(chat_template_key, ".", name), Value::text(text));
    names.push(name);
  }
  if (names.size() > 0) {
    keys.emplace_back(sdk::concat(chat_template_key, "s"), names.value());
  }
  return keys;
}

Value chat_template_setting(const Value& attributes) {
  const std::string prefix = sdk::concat(chat_template_key, ".");
  std::vector<Value> list;
  bool has_named = false;
  for (const auto& [key, value] : sdk::entries_of(attributes)) {
    if (key == chat_template_key || key.starts_with(prefix)) {
      const std::string name(key == chat_template_key ? default_name : key.substr(prefix.size()));
      check_text(name, value.as_text(key));
      has_named = has_named || name != default_name;
      list.push_back(
          Value::map({{"name", Value::text(name)}, {"template", Value::text(value.as_text())}}));
    }
  }
  return has_named ? Value::array(list) : list.empty() ? Value() : list[0]["template"];
}

}  // namespace zt::tokenizers
