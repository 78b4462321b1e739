#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fail.hpp"
#include "store/descriptor.hpp"
#include "store/folder.hpp"

namespace zt {
namespace {

class ExtendedFile final : public Staging, public OutputFile {
 public:
  ExtendedFile(std::string_view path, bool sync)
      : path_(path), file_(FileDescriptor::open(path_, O_RDWR, path_)), sync_(sync) {
    if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      fail_in_file(path_, ErrorKind::Conflict,
                   "another writer is appending to it; wait until it is done");
    }
    length_ = kept_ = static_cast<std::uint64_t>(lseek(file_.get(), 0, SEEK_END));
  }
  ~ExtendedFile() override {
    if (changed_) {
      std::ignore = ftruncate(file_.get(), static_cast<off_t>(kept_));
    }
  }

  OutputFile& create(std::string_view /*name*/, std::uint64_t /*length*/) override { return *this; }

  void publish(const Check& /*check*/) override {
    if (sync_) {
      file_.sync(path_);
    }
    changed_ = false;
  }

 private:
  const std::string& path() const override { return path_; }
  bool in_order() const override { return true; }
  std::uint64_t size() const override { return length_; }

  void write(std::uint64_t offset, ByteSpan bytes) override {
    changed_ = true;
    file_.write(offset, bytes, path_);
    length_ = offset + bytes.size();
  }

  void read_range(std::uint64_t offset, MutableByteSpan out) const override {
    file_.read_back(offset, out, path_);
  }

  void truncate(std::uint64_t length) override {
    file_.resize(length, path_);
    length_ = length;
  }

  std::string path_;
  FileDescriptor file_;
  bool sync_;
  bool changed_ = false;
  std::uint64_t kept_ = 0;
  std::uint64_t length_ = 0;
};

}  // namespace

std::unique_ptr<Staging> stage_append(std::string_view path, bool sync) {
  Store::open(path);  // refuses what is no regular file, without opening it
  return std::make_unique<ExtendedFile>(path, sync);
}

}  // namespace zt
