#include "zt/draft.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cerrno>

#include "base/fail.hpp"
#include "store/descriptor.hpp"
#include "store/local.hpp"
#include "zt/frame.hpp"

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

// The coarsest power of two, up to the canonical one, on which all of a file's blobs start.
std::uint64_t alignment_in_use(const Manifest& manifest, const Footer& footer) {
  std::uint64_t offsets = canonical_alignment | footer.manifest_offset;
  for (const ManifestObject& object : manifest.objects) {
    for (const ManifestPart& part : object.parts) {
      offsets |= part.shard.empty() ? part.offset : 0;
    }
  }
  return std::uint64_t{1} << std::countr_zero(offsets);
}

}  // namespace

Draft::Draft(std::unique_ptr<Staging> staging, OutputFile& file, std::uint64_t alignment)
    : staging_(std::move(staging)),
      file_(file, alignment, file.length()),
      contents_(std::make_shared<Contents>(file)) {}

Draft Draft::create(std::string_view path, const StagingOptions& options, std::uint64_t alignment) {
  const PathParts parts = split_path(path);
  if (parts.name.empty()) {
    throw Error(ErrorKind::InvalidInput, "it is a folder; name the file to write").in_file(path);
  }
  // Publishing would find this too, but only after all the work.
  if (struct stat old{}; !options.replace && lstat(std::string(path).c_str(), &old) == 0) {
    throw Error(ErrorKind::Conflict, "it exists already").with_remedy("force").in_file(path);
  }
  std::unique_ptr<Staging> staging = local_folder(parts.folder)->stage(options);
  OutputFile& file = staging->create(parts.name, 0);
  return {std::move(staging), file, alignment};
}

std::pair<Draft, Manifest> Draft::extend(const Context& context, std::string_view path, bool sync,
                                         std::uint64_t alignment) {
  Store::open(path);  // refuses what is no regular file, without opening it
  auto staging = std::make_unique<ExtendedFile>(path, sync);
  OutputFile& file = *staging;
  const Contents old(file);
  std::optional<Manifest> manifest = read_manifest(old, context);
  if (!manifest) {
    throw Error(ErrorKind::InvalidInput, "it is a data shard, which has no manifest to add to")
        .in_file(path);
  }
  alignment = alignment != 0 ? alignment : alignment_in_use(*manifest, read_footer(old));
  Draft draft(std::move(staging), file, alignment);
  for (const ManifestObject& object : manifest->objects) {
    for (const ManifestPart& part : object.parts) {
      if (part.shard.empty()) {
        draft.remember(part);
      }
    }
  }
  return {std::move(draft), *std::move(manifest)};
}

void Draft::remember(const ManifestPart& part) {
  blobs_.emplace(Content(part.digest, part.length), Blob{part.offset, blobs_.size()});
}

void Draft::share_or_keep(ManifestPart& part, const Mark& mark) {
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

void Draft::rewind(const Mark& mark) {
  std::erase_if(blobs_, [&](const auto& known) { return known.second.number >= mark.blobs; });
  cut_at(mark.end);
}

void Draft::cut_at(std::uint64_t end) {
  file_.output().truncate(end);
  file_.move_to(end);
}

std::uint64_t Draft::commit(std::string_view manifest) {
  file_.finish(manifest);
  staging_->publish(nullptr);
  return file_.end();
}

}  // namespace zt
