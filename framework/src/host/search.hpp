// Where plugins are sought. All paths that come from here are absolute.
#pragma once

#include <string>

namespace zt::host {

std::string absolute_path(const std::string& path);
// The same for every path to one file.
std::string real_path(const std::string& path);

// ztconvert/plugins, beside the file that holds this code.
std::string install_folder();

}  // namespace zt::host
