#include "store/folder.hpp"

#include "base/fail.hpp"

namespace zt {

std::shared_ptr<const Store> Folder::find(std::string_view name) const {
  try {
    return open(name);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::NotFound) {
      return nullptr;
    }
    throw;
  }
}

void check_name(std::string_view name) {
  const bool climbs = fmt::format("/{}/", name).find("/../") != std::string::npos;
  if (climbs || name.starts_with('/') || name.find('\0') != std::string_view::npos) {
    fail(ErrorKind::Malformed, "the file name '{}' leads outside the checkpoint's folder", name);
  }
}

}  // namespace zt
