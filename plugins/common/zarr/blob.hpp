// The stored bytes of a chunk, or of a piece of one: a range of a file or of memory.
#pragma once

#include "zt/sdk/file.hpp"

namespace zt::zarr {

// Cheap to copy.
class Blob {
 public:
  // Malformed if the file is too short.
  Blob(sdk::File file, std::uint64_t offset, std::uint64_t size);
  explicit Blob(std::string bytes);
  // Holds what `make` puts into `room` bytes. `make` returns how many of them it used.
  template <class Make>
  static Blob made_by(std::size_t room, std::string identity, Make make) {
    const std::shared_ptr<std::byte[]> memory = std::make_unique_for_overwrite<std::byte[]>(room);
    Blob blob;
    blob.size_ = make(sdk::MutableBytes(memory.get(), room));
    blob.memory_ = {memory, memory.get()};
    blob.source_ = std::move(identity);
    return blob;
  }

  std::uint64_t size() const { return size_; }
  // Blobs with one identity have the same bytes. It is empty where that is not known.
  std::string identity() const;
  // None for memory.
  const sdk::File& file() const { return file_; }
  std::uint64_t offset() const { return offset_; }

  // Malformed if the range is out of bounds.
  Blob slice(std::uint64_t offset, std::uint64_t size) const;
  // `out` is as long as the blob.
  void read(sdk::MutableBytes out) const;
  // The same bytes in memory.
  Blob loaded() const;
  // Of a blob in memory.
  sdk::Bytes bytes() const { return {memory_.get(), size_}; }

 private:
  Blob() = default;

  sdk::File file_;
  std::shared_ptr<const std::byte> memory_;
  std::string source_;
  std::uint64_t offset_ = 0;  // in the source
  std::uint64_t size_ = 0;
};

}  // namespace zt::zarr
