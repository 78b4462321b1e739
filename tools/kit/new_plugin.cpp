#include <array>
#include <filesystem>
#include <fstream>

#include "kit/kit.hpp"
#include "zt/error.hpp"

namespace zt::kit {
namespace {

namespace fs = std::filesystem;

struct Template {
  std::string_view name;
  std::string_view text;
};

constexpr std::array templates = {
#include "templates.inc"
};

bool is_letter(char c) { return c >= 'a' && c <= 'z'; }

// The folder's name, spelled so that it can be a CMake project and the vendor in a profile's id.
std::string plugin_name(const fs::path& folder) {
  std::error_code ignored;
  const fs::path whole = (fs::absolute(folder, ignored) / "").lexically_normal();
  std::string name = whole.parent_path().filename();
  for (char& c : name) {
    c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    c = is_letter(c) || (c >= '0' && c <= '9') ? c : '_';
  }
  return !name.empty() && is_letter(name.front()) ? name : "plugin_" + name;
}

std::string fill(std::string_view text, std::string_view name) {
  constexpr std::string_view blank = "%NAME%";
  std::string result(text);
  for (auto at = result.find(blank); at != std::string::npos; at = result.find(blank, at)) {
    result.replace(at, blank.size(), name);
  }
  return result;
}

void make_empty_folder(const std::string& folder) {
  std::error_code error;
  if (fs::exists(folder, error) &&
      !(fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    throw Error(ErrorKind::InvalidInput, "it exists already; name a new or an empty folder")
        .in_file(folder);
  }
  if (fs::create_directories(folder, error); error) {
    throw Error(ErrorKind::Io, "cannot make the folder: " + error.message()).in_file(folder);
  }
}

}  // namespace

std::vector<std::string> new_plugin(const std::string& folder) {
  make_empty_folder(folder);
  const std::string name = plugin_name(folder);
  std::vector<std::string> paths;
  for (const Template& file : templates) {
    const std::string& path = paths.emplace_back(fs::path(folder) / file.name);
    if (!(std::ofstream(path) << fill(file.text, name) << std::flush)) {
      throw Error(ErrorKind::Io, "cannot write the file").in_file(path);
    }
  }
  return paths;
}

}  // namespace zt::kit
