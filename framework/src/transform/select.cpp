#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "transform/names.hpp"

namespace zt {
namespace {

void require_matches(std::span<const TensorInfo> tensors, std::string_view flag,
                     std::span<const std::string> globs) {
  for (const std::string& glob : globs) {
    const auto matches = [&](const TensorInfo& tensor) { return glob_matches(glob, tensor.name); };
    if (std::ranges::none_of(tensors, matches)) {
      fail(ErrorKind::InvalidInput,
           "{} '{}' matches no tensor; a glob matches a whole name, and 'ztconvert ls' lists them",
           flag, glob);
    }
  }
}

bool any_matches(std::span<const std::string> globs, std::string_view name) {
  return std::ranges::any_of(globs, [name](const auto& glob) { return glob_matches(glob, name); });
}

}  // namespace

void select_tensors(std::vector<TensorInfo>& tensors, std::span<const std::string> include,
                    std::span<const std::string> exclude) {
  require_matches(tensors, "--include", include);
  require_matches(tensors, "--exclude", exclude);
  std::erase_if(tensors, [&](const TensorInfo& tensor) {
    return (!include.empty() && !any_matches(include, tensor.name)) ||
           any_matches(exclude, tensor.name);
  });
  require_matches(tensors, "after --exclude, --include", include);
}

}  // namespace zt
