// The files that a commit puts before it lands. Safe to use from many threads.
#pragma once

#include <mutex>

#include "icechunk/format/manifest.hpp"
#include "zt/sdk/file.hpp"
#include "zt/sdk/job.hpp"

namespace zt::icechunk {

// For a file that any other writer writes with the same meaning.
void put_if_absent(const sdk::Job& job, const sdk::Folder& folder, std::string_view name,
                   sdk::Bytes bytes);

// Removes what it has put when it is destroyed, unless a commit may refer to it.
class Uploads {
 public:
  explicit Uploads(const sdk::Folder& folder) : folder_(folder) {}
  ~Uploads();
  Uploads(const Uploads&) = delete;
  Uploads& operator=(const Uploads&) = delete;

  // `name` is new to the repository.
  void put(const std::string& name, sdk::Bytes bytes);
  // Call it while nothing is being put.
  const std::vector<std::string>& names() const { return names_; }
  void set_in_use(bool in_use) { in_use_ = in_use; }

 private:
  sdk::Folder folder_;
  std::mutex mutex_;
  std::vector<std::string> names_;
  bool in_use_ = false;
};

// Gives each large chunk a file. Small ones share a file, and the smallest go in the manifest.
class ChunkWriter {
 public:
  ChunkWriter(Uploads& uploads, std::uint64_t inline_threshold)
      : uploads_(uploads), inline_threshold_(inline_threshold) {}

  ChunkRef write(sdk::Bytes chunk);
  // Call it after the last write.
  void flush();

 private:
  struct Pack {
    ChunkId id = ChunkId::random();
    std::string bytes;
  };

  Uploads& uploads_;
  std::uint64_t inline_threshold_;
  std::mutex mutex_;
  Pack pack_;
};

}  // namespace zt::icechunk
