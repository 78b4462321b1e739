#include <algorithm>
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

struct Starter {
  std::string_view kind;   // its source is the template KIND.cpp
  std::string_view offer;  // these two are for the README
  std::string_view usage;
};

constexpr std::array<Starter, 5> starters = {{
    {"layout", "quantization scheme, `%NAME%.int8/1`",
     "--quantize %NAME%.int8/1 model.safetensors model.zt"},
    {"format", "format, `%NAME%`, which it reads and writes", "model.safetensors model.%NAME%"},
    {"transform", "transform, `%NAME%`, which scales weights",
     "--apply %NAME%,factor=0.5 model.safetensors model.zt"},
    {"recipe", "recipe, `%NAME%`, which picks 4 or 8 bits for each matrix",
     "--quantize %NAME% model.safetensors model.zt"},
    {"runtime", "runtime, `%NAME%`, which has names and keys of its own",
     "--for %NAME% --cast f16 model.safetensors model.zt"},
}};

const Starter& find_starter(std::string_view kind) {
  std::string kinds;
  for (const Starter& starter : starters) {
    if (starter.kind == kind) {
      return starter;
    }
    kinds.append(kinds.empty() ? "" : ", ").append(starter.kind);
  }
  throw Error(ErrorKind::InvalidInput,
              "there is no kind of plugin '" + std::string(kind) + "'; the kinds are " + kinds,
              "Usage");
}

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

std::string fill(std::string_view file, const Starter& starter, std::string_view name) {
  std::string text(std::ranges::find(templates, file, &Template::name)->text);
  for (const auto& [blank, value] : std::initializer_list<Template>{
           {"%OFFER%", starter.offer}, {"%USAGE%", starter.usage}, {"%NAME%", name}}) {
    for (auto at = text.find(blank); at != std::string::npos; at = text.find(blank, at)) {
      text.replace(at, blank.size(), value);
    }
  }
  return text;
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

std::vector<std::string> new_plugin(const std::string& folder, std::string_view kind) {
  const Starter& starter = find_starter(kind);
  make_empty_folder(folder);
  const std::string name = plugin_name(folder);
  std::vector<std::string> paths;
  for (const std::string file : {"CMakeLists.txt", "README.md", "plugin.cpp"}) {
    const std::string source = file == "plugin.cpp" ? std::string(kind) + ".cpp" : file;
    const std::string& path = paths.emplace_back(fs::path(folder) / file);
    if (!(std::ofstream(path) << fill(source, starter, name) << std::flush)) {
      throw Error(ErrorKind::Io, "cannot write the file").in_file(path);
    }
  }
  return paths;
}

}  // namespace zt::kit
