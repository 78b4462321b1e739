// The local file that a Writer works on, and its blobs.
#pragma once

#include "zt/blob_file.hpp"

namespace zt {

// The file of a Writer. Destroying it before its staging publishes leaves the path as it was.
struct Draft {
  static Draft create(std::string_view path, const StagingOptions& options);
  // An existing file, locked against other drafts, that may only grow.
  static Draft extend(std::string_view path, bool sync);

  // What has been written, at any time. It must not outlive the staging.
  std::shared_ptr<const Store> contents() const;

  std::unique_ptr<Staging> staging;
  OutputFile* file = nullptr;
};

// A Writer cannot know its duplicates in advance: it writes a blob, and takes it back if the file
// has those bytes already.
class DraftBlobs {
 public:
  struct Mark {
    std::uint64_t end = 0;
    std::size_t blobs = 0;
  };

  // Goes on at the end of the draft, or starts it if it is empty.
  DraftBlobs(Draft draft, std::uint64_t alignment);

  BlobFile& file() { return file_; }
  const std::shared_ptr<const Store>& contents() const { return contents_; }
  Mark mark() const { return {file_.end(), blobs_.size()}; }

  // Offers a blob of this file for sharing.
  void remember(const ManifestPart& part);
  // `part` was the last to be written, from where the file ended at `mark`.
  void share_or_keep(ManifestPart& part, const Mark& mark);
  // Takes back all that was written since.
  void rewind(const Mark& mark);
  // Gives the file's size. A data shard's manifest is empty.
  std::uint64_t commit(std::string_view manifest);

 private:
  using Content = std::pair<std::string, std::uint64_t>;  // digest and stored length
  struct Blob {
    std::uint64_t offset = 0;
    std::size_t number = 0;  // in the order of writing
  };

  void cut_at(std::uint64_t end);

  Draft draft_;
  std::shared_ptr<const Store> contents_;
  BlobFile file_;
  std::multimap<Content, Blob> blobs_;
};

}  // namespace zt
