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

FileStatus Folder::status(std::string_view name) const {
  const auto file = name.empty() ? nullptr : find(name);
  return file ? FileStatus{FileStatus::Kind::File, false, file_id(*file)} : FileStatus();
}

// Only a record that was read whole has several attachments in one store.
std::shared_ptr<const Store> as_store(const Location& location) {
  const bool whole = location.length == location.store->size();
  return whole ? location.store : locate_in_memory(read_all(location), location.store->path()).store;
}

void check_name(std::string_view name) {
  const bool climbs = fmt::format("/{}/", name).find("/../") != std::string::npos;
  if (climbs || name.starts_with('/') || name.find('\0') != std::string_view::npos) {
    fail(ErrorKind::Malformed, "the file name '{}' leads outside the checkpoint's folder", name);
  }
}

}  // namespace zt
