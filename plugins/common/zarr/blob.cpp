#include "common/zarr/blob.hpp"

#include <algorithm>

#include "zt/sdk/checked.hpp"

namespace zt::zarr {

Blob::Blob(sdk::File file, std::uint64_t offset, std::uint64_t size)
    : file_(std::move(file)), source_(file_.path()), offset_(offset), size_(size) {
  if (!sdk::within(offset, size, file_.length())) {
    sdk::fail(ZT_ERROR_MALFORMED, source_, " has ", file_.length(), " bytes, too few for ", size,
              " at offset ", offset);
  }
}

Blob::Blob(std::string bytes) : size_(bytes.size()) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  memory_ = {owner, sdk::as_bytes(*owner).data()};
}

std::string Blob::identity() const {
  return source_.empty() ? "" : sdk::concat(source_, "@", offset_, "+", size_);
}

Blob Blob::slice(std::uint64_t offset, std::uint64_t size) const {
  if (!sdk::within(offset, size, size_)) {
    sdk::fail(ZT_ERROR_MALFORMED, "it has ", size_, " bytes, too few for ", size, " at offset ",
              offset);
  }
  Blob piece = *this;
  piece.offset_ += offset;
  piece.size_ = size;
  if (memory_) {
    piece.memory_ = {memory_, memory_.get() + offset};
  }
  return piece;
}

void Blob::read(sdk::MutableBytes out) const {
  if (file_) {
    file_.read(offset_, out);
  } else {
    std::ranges::copy(bytes(), out.begin());
  }
}

Blob Blob::loaded() const {
  if (!file_) {
    return *this;
  }
  Blob copy = made_by(size_, source_, [&](sdk::MutableBytes room) {
    read(room);
    return room.size();
  });
  copy.offset_ = offset_;
  return copy;
}

}  // namespace zt::zarr
