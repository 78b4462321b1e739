#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "base/fail.hpp"
#include "store/descriptor.hpp"
#include "store/folder.hpp"
#include "store/url.hpp"

namespace zt {
namespace {

namespace fs = std::filesystem;
using Status = struct stat;

std::string_view describe_type(mode_t mode) {
  return S_ISDIR(mode)    ? "a folder"
         : S_ISFIFO(mode) ? "a pipe (FIFO)"
         : S_ISSOCK(mode) ? "a socket"
                          : "a device";
}

// Appending to a .zt leaves its readers' bytes as they were, the old footer's magic among them.
bool was_appended_to(const FileDescriptor& file, off_t old_size) {
  constexpr std::string_view magic = "\x89ZT2\r\n\x1a\n";
  std::array<char, magic.size()> end{};
  return pread(file.get(), end.data(), end.size(), old_size - std::ssize(end)) > 0 &&
         std::ranges::equal(end, magic);
}

bool is_unchanged(const FileDescriptor& file, const Status& then) {
  Status now{};
  if (fstat(file.get(), &now) != 0 || now.st_dev != then.st_dev || now.st_ino != then.st_ino) {
    return false;
  }
  if (now.st_size > then.st_size) {
    return was_appended_to(file, then.st_size);
  }
  return now.st_size == then.st_size && now.st_mtim.tv_sec == then.st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == then.st_mtim.tv_nsec;
}

// A URL with ".." lies under no prefix. Only the disk knows where that leads after a symbolic link.
std::string without_dots(const std::string& path) {
  std::size_t end = 0;
  for (const std::string_view segment : {"/../", "/./", "//"}) {
    if (const std::size_t at = path.rfind(segment); at != std::string::npos) {
      end = std::max(end, at + segment.size());
    }
  }
  std::error_code error;
  const auto folder = end != 0 ? fs::canonical(path.substr(0, end), error) : fs::path();
  return folder.empty() ? path : (folder / path.substr(end)).string();
}

// As Apache Arrow's object_store spells it, which is what a repository's reference may record.
std::string etag_of(const Status& status) {
  const auto microseconds = (static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000) +
                            (static_cast<std::uint64_t>(status.st_mtim.tv_nsec) / 1000);
  return fmt::format("{:x}-{:x}-{:x}", status.st_ino, microseconds, status.st_size);
}

// What is no regular file is refused unopened: opening a FIFO blocks, and opening a device acts.
FileDescriptor open_regular(const std::string& path, const std::string& shown, Status& status) {
  if (stat(path.c_str(), &status) != 0) {
    fail_system(errno, "open it", shown);
  }
  FileDescriptor descriptor;
  if (S_ISREG(status.st_mode)) {
    descriptor = FileDescriptor::open(path, O_RDONLY | O_NONBLOCK, shown);
    if (fstat(descriptor.get(), &status) != 0) {
      fail_system(errno, "open it", shown);
    }
  }
  if (!S_ISREG(status.st_mode)) {
    fail_in_file(shown, ErrorKind::InvalidInput,
                 "it is {}, but a checkpoint is read by range and must be a regular file",
                 describe_type(status.st_mode));
  }
  return descriptor;
}

class LocalFile final : public Store {
 public:
  LocalFile(std::string path, std::string shown)
      : path_(std::move(path)), shown_(std::move(shown)) {
    descriptor_.get([this] { return open_regular(path_, shown_, status_); });
  }

  const std::string& path() const override { return shown_; }
  std::uint64_t size() const override { return static_cast<std::uint64_t>(status_.st_size); }

  Identity identity() const override {
    return {.url = file_url(without_dots(path_)),
            .etag = etag_of(status_),
            .modified = status_.st_mtim.tv_sec,
            .device = status_.st_dev,
            .inode = status_.st_ino};
  }

  std::shared_ptr<const std::byte> map() const override {
    const std::scoped_lock lock(mutex_);
    if (!mapping_ && size() > 0) {
      void* start = mmap(nullptr, size(), PROT_READ, MAP_SHARED, descriptor()->get(), 0);
      if (start != MAP_FAILED) {
        // A fault then reads megabytes into one page, where the kernel and the file system can.
        madvise(start, size(), MADV_HUGEPAGE);
        mapping_.reset(static_cast<std::byte*>(start),
                       [length = size()](std::byte* bytes) { munmap(bytes, length); });
      }
    }
    return mapping_;
  }

  void prefetch(std::uint64_t offset, std::uint64_t length) const override {
    advise(offset, length, POSIX_FADV_WILLNEED);
  }

  void evict(std::uint64_t offset, std::uint64_t length) const override {
    // The kernel keeps pages that are mapped, and any page that the range covers only in part.
    const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    const std::uint64_t start = offset / page * page;
    const std::uint64_t span = (std::min(offset + length, size()) - start + page - 1) / page * page;
    if (const std::scoped_lock lock(mutex_); mapping_ && length > 0) {
      madvise(mapping_.get() + start, span, MADV_DONTNEED);
    }
    advise(start, length > 0 ? span : 0, POSIX_FADV_DONTNEED);
  }

 private:
  void read_range(std::uint64_t offset, MutableByteSpan out) const override {
    const auto file = descriptor();
    if (file->read(offset, out, shown_) != out.size()) {
      fail_in_file(shown_, ErrorKind::Io, "the file shrank while it was being read");
    }
    require_unchanged(*file);
  }

  void advise(std::uint64_t offset, std::uint64_t length, int advice) const {
    if (length > 0) {  // 0 would mean the rest of the file
      posix_fadvise(descriptor()->get(), static_cast<off_t>(offset), static_cast<off_t>(length),
                    advice);
    }
  }

  std::shared_ptr<const FileDescriptor> descriptor() const {
    return descriptor_.get([&] {
      Status now{};
      FileDescriptor reopened = open_regular(path_, shown_, now);
      require_unchanged(reopened);
      return reopened;
    });
  }

  void require_unchanged(const FileDescriptor& file) const {
    if (!is_unchanged(file, status_)) {
      fail_in_file(shown_, ErrorKind::Io, "the file changed while it was being read");
    }
  }

  std::string path_;
  std::string shown_;
  Status status_{};
  PooledDescriptor descriptor_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<std::byte> mapping_;
};

}  // namespace

std::string absolute_path(std::string_view path) {
  if (path.starts_with('/')) {
    return std::string(path);
  }
  std::error_code error;
  const std::string folder = fs::current_path(error) / "";
  if (error) {
    fail_system(error.value(), "find the working directory", path);
  }
  while (path.starts_with("./")) {
    path.remove_prefix(2);
  }
  return folder + std::string(path);
}

std::shared_ptr<const Store> open_local_file(std::string_view path, std::string shown) {
  return std::make_shared<LocalFile>(absolute_path(path), std::move(shown));
}

std::shared_ptr<const Store> Store::open(std::string_view path) {
  return open_local_file(path, std::string(path));
}

}  // namespace zt
