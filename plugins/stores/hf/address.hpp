// hf://[KIND/]OWNER/NAME[@REVISION][/PATH]
#pragma once

#include <string>
#include <string_view>

namespace zt::hf {

struct Address {
  std::string kind;        // "models", "datasets", "spaces" or "kernels"
  std::string repository;  // OWNER/NAME
  std::string revision;    // decoded
  std::string path;        // decoded, with no '/' at its end

  // The URL's own text before the '@' or the path, and that of the path.
  std::string spelled_repository;
  std::string spelled_path;

  static Address parse(std::string_view url);
  std::string url_at(std::string_view commit) const;
};

}  // namespace zt::hf
