#include "common/web/environment.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "zt/sdk/host.hpp"

namespace zt::web {
namespace {

constexpr std::size_t longest_file = 64U << 20;

std::string home_folder() {
  std::string home = from_environment({"HOME"});
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  if (home.empty()) {
    getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found);
  }
  return found != nullptr ? found->pw_dir : home;
}

}  // namespace

std::string from_environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') {
      return value;
    }
  }
  return {};
}

std::string path_from_environment(std::initializer_list<const char*> names, std::string fallback) {
  std::string path = from_environment(names);
  if (path.empty()) {
    path = std::move(fallback);
  }
  return path.starts_with("~/") ? home_folder() + path.substr(1) : path;
}

std::optional<std::string> read_settings_file(const std::string& path) {
  const auto close = [](std::FILE* file) { static_cast<void>(std::fclose(file)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "re"), close);
  // A service may run with the home of a user whose folder it cannot enter.
  if (const int code = errno; !file) {
    if (access(path.c_str(), F_OK) != 0) {
      return std::nullopt;
    }
    sdk::fail(ZT_ERROR_IO, "cannot open ", path, ": ", std::generic_category().message(code));
  }
  std::string text;
  std::array<char, 4096> piece{};
  while (std::feof(file.get()) == 0) {
    text.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
    if (std::ferror(file.get()) != 0 || text.size() > longest_file) {
      sdk::fail(ZT_ERROR_IO, "cannot read ", path, ": it is no regular file, or far too long");
    }
  }
  return text;
}

}  // namespace zt::web
