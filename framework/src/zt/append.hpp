// Storing parts one after another, for blobs whose sizes or whole files' digests are not known
// in advance.
#pragma once

#include "zt/blob_file.hpp"
#include "pipeline/stream.hpp"
#include "profiles/encoding.hpp"
#include "zt/manifest.hpp"

namespace zt {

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
