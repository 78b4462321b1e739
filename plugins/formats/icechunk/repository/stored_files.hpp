// The files of a repository that never change, as a listing finds them.
#pragma once

#include <chrono>
#include <map>

#include "icechunk/repository/repository.hpp"

namespace zt::icechunk {

// A file that no commit refers to may be a writer's that has not finished, until it is this old.
inline constexpr std::chrono::hours grace_period{24};

class StoredFiles {
 public:
  // A snapshot that is listed has its manifests listed too, and a manifest its chunks.
  explicit StoredFiles(const Objects& objects);

  // Such as "chunks/ID", sorted. A file whose name is no id is not the format's, and is left out.
  std::vector<std::string> names() const;
  bool contains(const std::string& name) const { return files_.contains(name); }
  // Of those of `names` that are there, in their order.
  std::vector<sdk::FileDetails> details(std::span<const std::string> names) const;

  // As of the listing, however long the process has been stopped since. False if the file's time is
  // not known.
  bool is_older_than(const sdk::FileDetails& file, std::chrono::seconds age) const;
  // Call it after an update of `repo`, whose time is then the store's clock. If ours is ahead of
  // that, ages are counted by the store's from now on, and this is true.
  bool correct_clock();

 private:
  void add(std::string_view folder, const sdk::FileDetails& file, bool is_known);

  struct Entry {
    bool is_known = false;  // else the file must be opened
    std::uint64_t length = 0;
    std::int64_t modified = 0;
  };

  Objects objects_;
  std::int64_t listed_at_;  // seconds since 1970
  std::map<std::string, Entry> files_;
};

}  // namespace zt::icechunk
