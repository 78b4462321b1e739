#include "host/search.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/fail.hpp"
#include "host/module.hpp"

namespace zt::host {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view plugin_subfolder = "ztconvert/plugins";

// A program that runs with raised privileges takes no code from its caller's environment.
std::string_view variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

// Empty if there is none. The XDG specification says to ignore a relative path.
fs::path data_folder() {
  if (const fs::path data = variable("XDG_DATA_HOME"); data.is_absolute()) {
    return data;
  }
  const fs::path home = variable("HOME");
  return home.is_absolute() ? home / ".local/share" : fs::path();
}

std::string file_with_this_code() {
  Dl_info info{};
  void* found = nullptr;
  ::dladdr1(plugin_subfolder.data(), &info, &found, RTLD_DL_LINKMAP);
  const auto* map = static_cast<const link_map*>(found);
  // The program itself has no name there.
  return map != nullptr && *map->l_name != '\0' ? map->l_name : "/proc/self/exe";
}

bool looks_like_plugin(const std::string& name) {
  return !name.starts_with('.') &&
         (name.ends_with(library_extension) || name.ends_with(text_extension));
}

}  // namespace

std::string absolute_path(const std::string& path) {
  std::error_code ignored;
  fs::path result;
  // ".." stays: after a symbolic link it does not undo the segment before it.
  for (const fs::path& segment : fs::absolute(path, ignored)) {
    if (!segment.empty() && segment != ".") {
      result /= segment;
    }
  }
  return result;
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? absolute_path(path) : real.string();
}

std::vector<std::string> user_folders() {
  std::vector<std::string> folders;
  for (std::string_view rest = variable("ZT_PLUGIN_PATH"); !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(':'));
    // Unlike in PATH, an empty entry is not the working directory.
    if (!entry.empty()) {
      folders.push_back(absolute_path(std::string(entry)));
    }
    rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
  }
  if (const fs::path data = data_folder(); !data.empty()) {
    folders.push_back(data / plugin_subfolder);
  }
  return folders;
}

std::string install_folder() {
  return fs::path(real_path(file_with_this_code())).parent_path() / plugin_subfolder;
}

std::vector<std::string> plugin_files(const std::string& place) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry(place, error), end; !error && entry != end;
       entry.increment(error)) {
    if (looks_like_plugin(entry->path().filename())) {
      files.push_back(entry->path());
    }
  }
  if (error == std::errc::not_a_directory) {
    return looks_like_plugin(fs::path(place).filename()) ? std::vector{place} : files;
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    fail_system(error.value(), "list the folder", place);
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace zt::host
