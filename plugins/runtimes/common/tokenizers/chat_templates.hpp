// Chat templates: one by default, and others by name.
#pragma once

#include "folder.hpp"

namespace zt::tokenizers {

inline constexpr std::string_view chat_template_key = "tokenizer.chat_template";
inline constexpr std::string_view chat_templates_folder = "additional_chat_templates/";

sdk::Value::Entries chat_template_keys(const Folder& folder);

// The `chat_template` of tokenizer_config.json: text, a list of named ones, or null.
sdk::Value chat_template_setting(const sdk::Value& attributes);

}  // namespace zt::tokenizers
