// The files that reading a checkpoint uses, under whatever names.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <tuple>

#include "zt/store.hpp"

namespace zt {

// A file by device and inode, or else by its URL.
using FileId = std::tuple<std::uint64_t, std::uint64_t, std::string>;

FileId file_id(const Store& file);
// Nothing if no file or folder is there. Links are followed.
std::optional<FileId> local_file_id(const std::string& path);

// It grows while the checkpoint is read, from any thread: a chunk may lie in any file.
class InputFiles {
 public:
  void add(const Store& file);
  void clear();
  // All under this folder counts from now on. Set it before any other thread reads.
  void set_repository(std::string path) { repository_ = std::move(path); }
  bool is_repository() const { return !repository_.empty(); }

  // `path` is one of the file's names, or its URL.
  bool contains(const FileId& id, const std::string& path) const;

 private:
  mutable std::mutex mutex_;
  std::set<FileId> files_;
  std::string repository_;
};

// Whether `path` is `folder` or lies under it, with links resolved. Both may be URLs.
bool is_inside(const std::string& path, const std::string& folder);

}  // namespace zt
