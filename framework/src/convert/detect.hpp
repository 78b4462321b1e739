// Telling an input's format.
#pragma once

#include "convert/input.hpp"

namespace zt {

// The provider of `format`, or of the content if that is empty. 
const Entry& choose_provider(const Context& context, const Input& input,
                                     std::string_view format);

// Whether the folder is a repository of a format that we commit to.
bool is_repository(const Context& context, const std::string& folder, const Options& store_options);

// The root among a folder's .zt files.
std::string choose_zt_root(const Folder& folder);

// What a file is when it is plainly no checkpoint, and how to get the real one.
std::optional<std::string> describe_impostor(const Store& file);

}  // namespace zt
