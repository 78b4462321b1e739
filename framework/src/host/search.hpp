// Where plugins are sought. All paths that come from here are absolute.
#pragma once

#include <string>
#include <vector>

namespace zt::host {

std::string absolute_path(const std::string& path);
// The same for every path to one file.
std::string real_path(const std::string& path);

// The entries of ZT_PLUGIN_PATH, then the user's data folder.
std::vector<std::string> user_folders();
// ztconvert/plugins, beside the file that holds this code.
std::string install_folder();

// The libraries and descriptors directly in a folder, sorted; or `place` itself if it is a file.
// A folder that does not exist has none, and one that cannot be read is an error.
std::vector<std::string> plugin_files(const std::string& place);

}  // namespace zt::host
