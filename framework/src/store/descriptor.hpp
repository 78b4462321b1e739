// POSIX file descriptors. `shown` is always the path for messages, never a temporary name.
#pragma once

#include <functional>
#include <mutex>

#include "zt/value.hpp"

namespace zt {

// TMPDIR, or else a folder that is on a disk and not in memory.
std::string scratch_folder();

class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int number) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  // open(2), with close-on-exec. Invalid, with errno set, if that fails.
  static FileDescriptor try_open(const std::string& path, int flags);
  static FileDescriptor open(const std::string& path, int flags, std::string_view shown);
  // An empty file with no name, in scratch_folder().
  static FileDescriptor scratch();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

  // Gives the count of bytes read, which is short only at the end of the file.
  std::size_t read(std::uint64_t offset, MutableByteSpan out, std::string_view shown) const;
  void write(std::uint64_t offset, ByteSpan bytes, std::string_view shown) const;
  // For bytes that this process wrote: fills all of `out`.
  void read_back(std::uint64_t offset, MutableByteSpan out, std::string_view shown) const;
  void resize(std::uint64_t length, std::string_view shown) const;
  // Makes a file, or a folder's entries, durable.
  void sync(std::string_view shown) const;
  // Starts writing to the disk, so that a later sync finds little to do.
  void start_writeback() const;

 private:
  int number_ = -1;
};

// A descriptor that is closed when too many others have been opened since, so that a checkpoint
// may have more files than the process may hold open. The limit is the process's, so the pool is.
class PooledDescriptor {
 public:
  ~PooledDescriptor();

  // Calls `open` at first, and again if the descriptor was closed. It stays open while the result
  // is held.
  std::shared_ptr<const FileDescriptor> get(const std::function<FileDescriptor()>& open) const;

 private:
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const FileDescriptor> open_;
};

}  // namespace zt
