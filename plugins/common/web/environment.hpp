// The user's variables and small files of settings.
#pragma once

#include <optional>
#include <string>

namespace zt::web {

// The first of these environment variables that is set and not empty, or else nothing.
std::string from_environment(std::initializer_list<const char*> names);

// The same for a path, with `fallback` in place of nothing. A leading "~/" is the home folder.
std::string path_from_environment(std::initializer_list<const char*> names, std::string fallback);

// Nothing if there is no such file.
std::optional<std::string> read_settings_file(const std::string& path);

}  // namespace zt::web
