// The local file that a Writer works on, and its blobs.
#pragma once

#include <map>

#include "store/staging.hpp"
#include "zt/blob_file.hpp"
#include "zt/manifest.hpp"
#include "zt/store.hpp"

namespace zt {

// Destroying it before commit() leaves the path as it was.
class Draft {
 public:
  // A new file, which commit() publishes.
  static std::unique_ptr<Draft> create(std::string_view path, const StagingOptions& options);
  // An existing file, locked against other drafts, that may only grow.
  static std::unique_ptr<Draft> extend(std::string_view path, bool sync);

  virtual ~Draft() = default;
  virtual OutputFile& file() = 0;
  virtual void commit() = 0;

  // What has been written, at any time. It must not outlive the draft.
  std::shared_ptr<const Store> contents();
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
  DraftBlobs(std::unique_ptr<Draft> draft, std::uint64_t alignment);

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

  std::unique_ptr<Draft> draft_;
  std::shared_ptr<const Store> contents_;
  BlobFile file_;
  std::multimap<Content, Blob> blobs_;
};

}  // namespace zt
