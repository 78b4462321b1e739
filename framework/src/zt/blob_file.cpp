#include "zt/blob_file.hpp"

#include <array>

#include "base/text.hpp"
#include "zt/frame.hpp"

namespace zt {

BlobFile BlobFile::begin(OutputFile& file, std::uint64_t alignment,
                         std::optional<DigestAlgorithm> algorithm) {
  BlobFile result(file, alignment, 0);
  if (algorithm) {
    result.hasher_ = Hasher::make(*algorithm);
  }
  result.append(as_bytes(zt_magic));
  return result;
}

std::uint64_t BlobFile::begin_blob() {
  static constexpr std::array<std::byte, alignment_floor> zeros{};
  const std::uint64_t offset = next_blob_offset(end_, alignment_);
  for (std::uint64_t at = end_; hasher_ && at < offset; at += zeros.size()) {
    hasher_->update(ByteSpan(zeros).first(std::min<std::uint64_t>(zeros.size(), offset - at)));
  }
  end_ = offset;
  return offset;
}

void BlobFile::append(ByteSpan bytes) {
  if (!bytes.empty()) {
    file_->write(end_, bytes);
    step_over(bytes);
  }
}

void BlobFile::step_over(ByteSpan bytes) {
  if (hasher_) {
    hasher_->update(bytes);
  }
  end_ += bytes.size();
}

void BlobFile::finish(std::string_view manifest) {
  Footer footer;
  if (!manifest.empty()) {
    footer = {begin_blob(), manifest.size(), xxh3(as_bytes(manifest))};
    append(as_bytes(manifest));
  }
  append(as_bytes(encode_footer(footer)));
}

}  // namespace zt
