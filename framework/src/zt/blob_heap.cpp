#include "zt/blob_heap.hpp"

#include <algorithm>

#include "store/compare.hpp"

namespace zt {
namespace {

BlobFile open_blob_file(OutputFile& file, std::uint64_t alignment) {
  return file.length() == 0 ? BlobFile::begin(file, alignment)
                            : BlobFile(file, alignment, file.length());
}

}  // namespace

BlobHeap::BlobHeap(std::unique_ptr<Draft> draft, std::uint64_t alignment)
    : draft_(std::move(draft)),
      contents_(draft_->contents()),
      file_(open_blob_file(draft_->file(), alignment)) {}

void BlobHeap::remember(const ManifestPart& part) {
  blobs_.emplace(Content(part.digest, part.length), Blob{part.offset, blobs_.size()});
}

void BlobHeap::share_or_keep(ManifestPart& part, const Mark& mark) {
  const auto [first, last] = blobs_.equal_range({part.digest, part.length});
  const auto twin = std::find_if(first, last, [&](const auto& known) {
    return same_content({contents_, known.second.offset, part.length},
                        {contents_, part.offset, part.length});
  });
  if (twin == last) {
    remember(part);
    if (part.length == 0) {
      cut_at(part.offset);  // nothing was written, and yet its offset must lie within the file
    }
  } else {
    part.offset = twin->second.offset;
    cut_at(mark.end);
  }
}

void BlobHeap::rewind(const Mark& mark) {
  std::erase_if(blobs_, [&](const auto& known) { return known.second.number >= mark.blobs; });
  cut_at(mark.end);
}

void BlobHeap::cut_at(std::uint64_t end) {
  draft_->file().truncate(end);
  file_.move_to(end);
}

std::uint64_t BlobHeap::commit(std::string_view manifest) {
  file_.finish(manifest);
  draft_->commit();
  return file_.end();
}

}  // namespace zt
