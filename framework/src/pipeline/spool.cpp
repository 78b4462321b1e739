#include "pipeline/spool.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "base/fail.hpp"
#include "base/part.hpp"

namespace zt {

Spool::Spool(const TensorInfo& tensor, const PartInfo& part)
    : tensor_(tensor), part_(part), granule_(std::min(part.reader->granule(), part.length)) {
  folder_ = scratch_folder();
  file_ = FileDescriptor::scratch();
  // Storing into a mapping of blocks that the disk lacks would be a crash.
  if (const int code = posix_fallocate(file_.get(), 0, static_cast<off_t>(granule_)); code != 0) {
    fail_system(code, fmt::format("hold {} bytes of scratch (TMPDIR chooses the folder)", granule_),
                folder_);
  }
}

// Through a shared mapping, whose pages the kernel can write out when memory is short.
void Spool::load(std::uint64_t start) {
  const std::uint64_t length = std::min(granule_, part_.length - start);
  void* address = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (address == MAP_FAILED) {
    fail_system(errno, "map a scratch file", folder_);
  }
  const std::shared_ptr<void> mapping(address, [length](void* bytes) { munmap(bytes, length); });
  start_.reset();
  read_part(tensor_, part_, start, {static_cast<std::byte*>(address), length});
  start_ = start;
}

void Spool::read(std::uint64_t offset, MutableByteSpan out) {
  while (!out.empty()) {
    const std::uint64_t inside = offset % granule_;
    if (start_ != offset - inside) {
      load(offset - inside);
    }
    const auto piece = out.first(std::min<std::uint64_t>(out.size(), granule_ - inside));
    if (file_.read(inside, piece, folder_) != piece.size()) {
      fail_system(EIO, "read a scratch file", folder_);
    }
    offset += piece.size();
    out = out.subspan(piece.size());
  }
}

}  // namespace zt
