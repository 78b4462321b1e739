// config.json, and the paths into it.
#pragma once

#include "zt/sdk/source.hpp"

namespace zt::architectures {

inline constexpr std::string_view config_name = "config.json";

// Null if the source has none. One that is no JSON object is an error.
sdk::Value read_config(const sdk::Job& job, const sdk::Source& source);
void write_json(const sdk::Edit& edit, std::string_view name, const sdk::Value& object);

// A dot in a path leads into an object.
bool has_path(sdk::Value object, std::string_view path);
sdk::Value at_path(sdk::Value object, std::string_view path);
// A key that is there keeps its place.
sdk::Value with_path(const sdk::Value& object, std::string_view path, const sdk::Value& value);

// With the entries of its text_config at the top, as a multimodal model has them.
sdk::Value language_model_config(const sdk::Value& config);

}  // namespace zt::architectures
