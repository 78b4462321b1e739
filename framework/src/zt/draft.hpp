// The local file that a Writer works on.
#pragma once

#include "zt/blob_file.hpp"

namespace zt {

// A Writer cannot know its duplicates in advance: it writes a blob, and takes it back if the file
// has those bytes already. Destroying a draft before commit() leaves the path as it was.
class Draft {
 public:
  struct Mark {
    std::uint64_t end = 0;
    std::size_t blobs = 0;
  };

  static Draft create(std::string_view path, const StagingOptions& options,
                      std::uint64_t alignment);
  // An existing file, locked against other drafts, that may only grow. Its blobs may be shared.
  // With an alignment of 0 it keeps its own.
  static std::pair<Draft, Manifest> extend(const Context& context, std::string_view path, bool sync,
                                           std::uint64_t alignment);

  BlobFile& file() { return file_; }
  // What has been written, at any time. It must not outlive the draft.
  const std::shared_ptr<const Store>& contents() const { return contents_; }
  Mark mark() const { return {file_.end(), blobs_.size()}; }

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

  Draft(std::unique_ptr<Staging> staging, OutputFile& file, std::uint64_t alignment);
  void remember(const ManifestPart& part);
  void cut_at(std::uint64_t end);

  std::unique_ptr<Staging> staging_;
  BlobFile file_;
  std::shared_ptr<const Store> contents_;
  std::multimap<Content, Blob> blobs_;
};

}  // namespace zt
