// One .zt file as it is written front to back, for blobs whose sizes or digests are not known
// before.
#pragma once

#include "base/digest.hpp"
#include "pipeline/stream.hpp"
#include "profiles/encoding.hpp"
#include "store/staging.hpp"
#include "zt/manifest.hpp"

namespace zt {

class BlobFile {
 public:
  // Goes on after the `end` bytes that a file has, or starts it if there are none. With an
  // algorithm
  // it also hashes the whole of a new file, and cannot be moved about in.
  BlobFile(OutputFile& file, std::uint64_t alignment, std::uint64_t end,
           std::optional<DigestAlgorithm> algorithm = std::nullopt);

  OutputFile& output() const { return *file_; }
  std::uint64_t end() const { return end_; }
  // For bytes that were written, or taken back, by other means.
  void move_to(std::uint64_t end) { end_ = end; }

  // Pads, and gives the blob's offset.
  std::uint64_t begin_blob();
  void append(ByteSpan bytes);
  // As append(), for bytes that are in their place in output() already.
  void step_over(ByteSpan bytes);
  // Writes the manifest and the footer. A data shard's manifest is empty.
  void finish(std::string_view manifest);
  // Of a finished file that has an algorithm. Call it once.
  std::string digest() { return hasher_->finish(); }

 private:
  OutputFile* file_;
  std::uint64_t alignment_;
  std::uint64_t end_;
  std::optional<Hasher> hasher_;
};

struct Appended {
  StreamItem item{};
  BlobFile* file = nullptr;       // null: the part is only checked
  ManifestPart* entry = nullptr;  // gets the digest, and the blob and its encoding
  bool placed = false;  // the entry has its final offset, so any thread may write the raw bytes
};

// A tensor's parts, in the order that its manifest entry has them.
std::vector<StreamItem> items_by_name(const TensorInfo& tensor);

// Reads, checks and encodes on all threads, and writes in order. Empty parts stay raw.
void append_parts(const Context& context, std::span<const Appended> parts,
                  const std::optional<ChosenEncoding>& encoding);

}  // namespace zt
