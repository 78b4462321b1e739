#include "zt/draft.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/fail.hpp"
#include "store/descriptor.hpp"
#include "store/local.hpp"

namespace zt {
namespace {

class ExtendedFile final : public Staging, public OutputFile {
 public:
  ExtendedFile(std::string_view path, bool sync)
      : path_(path), file_(FileDescriptor::open(path_, O_RDWR, path_)), sync_(sync) {
    if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw Error(ErrorKind::Conflict, "another writer is appending to it; wait until it is done")
          .in_file(path_);
    }
    struct stat status{};
    if (fstat(file_.get(), &status) != 0) {
      fail_system(errno, "append to it", path_);
    }
    length_ = kept_ = static_cast<std::uint64_t>(status.st_size);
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
  std::uint64_t length() const override { return length_; }

  void write(std::uint64_t offset, ByteSpan bytes) override {
    changed_ = true;
    file_.write(offset, bytes, path_);
    length_ = offset + bytes.size();
  }

  void read(std::uint64_t offset, MutableByteSpan out) const override {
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

class Contents final : public Store {
 public:
  explicit Contents(const OutputFile& file) : file_(file) {}

  const std::string& path() const override { return file_.path(); }
  std::uint64_t size() const override { return file_.length(); }

 private:
  void read_range(std::uint64_t offset, MutableByteSpan out) const override {
    file_.read(offset, out);
  }

  const OutputFile& file_;
};

}  // namespace

Draft Draft::create(std::string_view path, const StagingOptions& options) {
  const PathParts parts = split_path(path);
  if (parts.name.empty()) {
    throw Error(ErrorKind::InvalidInput, "it is a folder; name the file to write").in_file(path);
  }
  // Publishing would find this too, but only after all the work.
  if (struct stat old{}; !options.replace && lstat(std::string(path).c_str(), &old) == 0) {
    throw Error(ErrorKind::Conflict, "it exists already").with_remedy("force").in_file(path);
  }
  Draft draft{local_folder(parts.folder)->stage(options)};
  draft.file = &draft.staging->create(parts.name, 0);
  return draft;
}

Draft Draft::extend(std::string_view path, bool sync) {
  Store::open(path);  // refuses what is no regular file, without opening it
  Draft draft{std::make_unique<ExtendedFile>(path, sync)};
  draft.file = &draft.staging->create(path, 0);
  return draft;
}

std::shared_ptr<const Store> Draft::contents() const { return std::make_shared<Contents>(*file); }

DraftBlobs::DraftBlobs(Draft draft, std::uint64_t alignment)
    : draft_(std::move(draft)),
      contents_(draft_.contents()),
      file_(*draft_.file, alignment, contents_->size()) {}

void DraftBlobs::remember(const ManifestPart& part) {
  blobs_.emplace(Content(part.digest, part.length), Blob{part.offset, blobs_.size()});
}

void DraftBlobs::share_or_keep(ManifestPart& part, const Mark& mark) {
  const auto [first, last] = blobs_.equal_range({part.digest, part.length});
  const auto duplicate = std::find_if(first, last, [&](const auto& known) {
    return same_content({contents_, known.second.offset, part.length},
                        {contents_, part.offset, part.length});
  });
  if (duplicate == last) {
    remember(part);
    if (part.length == 0) {
      cut_at(part.offset);  // nothing was written, and yet its offset must lie within the file
    }
  } else {
    part.offset = duplicate->second.offset;
    cut_at(mark.end);
  }
}

void DraftBlobs::rewind(const Mark& mark) {
  std::erase_if(blobs_, [&](const auto& known) { return known.second.number >= mark.blobs; });
  cut_at(mark.end);
}

void DraftBlobs::cut_at(std::uint64_t end) {
  draft_.file->truncate(end);
  file_.move_to(end);
}

std::uint64_t DraftBlobs::commit(std::string_view manifest) {
  file_.finish(manifest);
  draft_.staging->publish(nullptr);
  return file_.end();
}

}  // namespace zt
