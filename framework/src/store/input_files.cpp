#include "store/input_files.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "store/url.hpp"

namespace zt {

FileId file_id(const Store& file) {
  Store::Identity identity = file.identity();
  return {identity.device, identity.inode, identity.inode != 0 ? "" : std::move(identity.url)};
}

std::optional<FileId> local_file_id(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    return std::nullopt;
  }
  return FileId(status.st_dev, status.st_ino, "");
}

void InputFiles::add(const Store& file) {
  FileId id = file_id(file);
  const std::scoped_lock lock(mutex_);
  files_.insert(std::move(id));
}

void InputFiles::clear() {
  const std::scoped_lock lock(mutex_);
  files_.clear();
}

bool InputFiles::contains(const FileId& id, const std::string& path) const {
  const std::scoped_lock lock(mutex_);
  return files_.contains(id) || (is_repository() && is_inside(path, repository_));
}

bool is_inside(const std::string& path, const std::string& folder) {
  if (scheme_of(path) || scheme_of(folder)) {
    return is_under(path, folder);
  }
  std::error_code error;
  const std::string root = std::filesystem::canonical(folder, error) / "";
  return !error && (std::filesystem::canonical(path, error) / "").string().starts_with(root);
}

}  // namespace zt
