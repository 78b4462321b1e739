// The root starts as a file without a name, so that a killed process leaves nothing of it. Further
// files, which may be more than can be open at once, start in a Workspace.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <deque>

#include "base/fail.hpp"
#include "store/folder.hpp"
#include "store/workspace.hpp"

namespace zt {
namespace {

// The disk is given work in steps of this many bytes, behind the writes.
constexpr std::uint64_t writeback_step = 8U << 20;
constexpr std::uint64_t allocation_step = 16U << 20;

std::string link_to(const FileDescriptor& descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor.get());
}

// Invalid where the file system cannot make such a file, or it could not be given a name later.
FileDescriptor create_unnamed(const std::string& folder) {
  FileDescriptor file = FileDescriptor::try_open(folder.empty() ? "." : folder, O_TMPFILE | O_RDWR);
  return file && access(link_to(file).c_str(), F_OK) == 0 ? std::move(file) : FileDescriptor();
}

class StagedFile final : public OutputFile {
 public:
  // `temporary` is the name of `file`, or empty if it has none.
  StagedFile(std::string name, std::string shown, FileDescriptor file, std::string temporary,
             bool sync)
      : name_(std::move(name)),
        shown_(std::move(shown)),
        temporary_(std::move(temporary)),
        sync_(sync) {
    if (temporary_.empty()) {
      unnamed_ = std::make_shared<const FileDescriptor>(std::move(file));
    } else {
      pooled_.get([&] { return std::move(file); });
    }
  }

  const std::string& path() const override { return shown_; }
  bool in_order() const override { return false; }
  std::uint64_t size() const override { return length_; }

  void write(std::uint64_t offset, ByteSpan bytes) override {
    const auto file = descriptor();
    const std::uint64_t end = offset + bytes.size();
    allocate_ahead(*file, end);
    file->write(offset, bytes, shown_);
    for (std::uint64_t known = length_;
         known < end && !length_.compare_exchange_weak(known, end);) {
    }
    const std::uint64_t before = written_.fetch_add(bytes.size());
    if (sync_ && before / writeback_step != (before + bytes.size()) / writeback_step) {
      file->start_writeback();
    }
  }

  void read_range(std::uint64_t offset, MutableByteSpan out) const override {
    descriptor()->read_back(offset, out, shown_);
  }

  void truncate(std::uint64_t length) override {
    descriptor()->resize(length, shown_);
    length_ = length;
  }

  // Allocating first makes the writes much faster, and finds a full disk before any work is done.
  void reserve(std::uint64_t length) {
    length_ = length;
    allocated_ = length;
    if (length > 0 && fallocate(descriptor()->get(), 0, 0, static_cast<off_t>(length)) != 0 &&
        (errno == ENOSPC || errno == EFBIG || errno == EDQUOT)) {
      fail_system(errno, fmt::format("make room for its {} bytes", length), shown_);
    }
  }

  void seal() {
    const auto file = descriptor();
    file->resize(length_, shown_);  // which also frees what was allocated ahead
    if (sync_) {
      file->sync(shown_);
    } else if (const int copy = dup(file->get()); copy >= 0 && close(copy) != 0) {
      fail_system(errno, "write it", shown_);  // network file systems report a failed write here
    }
  }

  // False if no regular file is at `path`. A file system may have no owners or modes to set.
  bool copy_permissions(const std::string& path) const {
    constexpr const char* acl_name = "system.posix_acl_access";
    struct stat old{};
    if (stat(path.c_str(), &old) != 0 || !S_ISREG(old.st_mode)) {
      return false;
    }
    const auto file = descriptor();
    const bool same_group = fchown(file->get(), old.st_uid, old.st_gid) == 0 ||
                            fchown(file->get(), static_cast<uid_t>(-1), old.st_gid) == 0;
    std::array<char, 4096> acl{};
    if (const ssize_t size = getxattr(path.c_str(), acl_name, acl.data(), acl.size()); size > 0) {
      fsetxattr(file->get(), acl_name, acl.data(), static_cast<std::size_t>(size), 0);
    }
    // Another group gets no more than everybody had.
    const mode_t group = S_IRWXG & (same_group ? old.st_mode : old.st_mode << 3);
    fchmod(file->get(), (old.st_mode & (S_IRWXU | S_IRWXO)) | group);
    return true;
  }

  // Gives an unnamed file a name. False if that is taken.
  bool link_as(const std::string& target) {
    if (linkat(AT_FDCWD, link_to(*unnamed_).c_str(), AT_FDCWD, target.c_str(), AT_SYMLINK_FOLLOW) ==
        0) {
      temporary_ = target;
    } else if (errno != EEXIST) {
      fail_system(errno, "put it in place", shown_);
    }
    return !temporary_.empty();
  }

  const std::string& name() const { return name_; }
  const std::string& temporary() const { return temporary_; }

 private:
  // For a large file that grows. It is only for speed: a full disk fails the write itself.
  void allocate_ahead(const FileDescriptor& file, std::uint64_t end) {
    std::uint64_t start = allocated_;
    if (end > std::max(start, allocation_step) &&
        allocated_.compare_exchange_strong(start, end + allocation_step)) {
      fallocate(file.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start),
                static_cast<off_t>(end + allocation_step - start));
    }
  }

  std::shared_ptr<const FileDescriptor> descriptor() const {
    return unnamed_ ? unnamed_
                    : pooled_.get([&] { return FileDescriptor::open(temporary_, O_RDWR, shown_); });
  }

  std::string name_;
  std::string shown_;
  std::string temporary_;
  bool sync_;
  std::shared_ptr<const FileDescriptor> unnamed_;
  PooledDescriptor pooled_;
  std::atomic<std::uint64_t> length_ = 0;
  std::atomic<std::uint64_t> allocated_ = 0;
  std::atomic<std::uint64_t> written_ = 0;
};

// Renames that are undone, the last first, unless all of them were made.
class Moves {
 public:
  ~Moves() {
    for (auto move = done_.rbegin(); move != done_.rend(); ++move) {
      // Going on could put the old root over a mixture. The workspace tries again.
      if (std::rename(move->second.c_str(), move->first.c_str()) != 0) {
        break;
      }
    }
  }

  // False if `to` exists.
  bool move(const std::string& from, const std::string& to, std::string_view shown) {
    if (!rename_file(from, to, false, shown)) {
      return false;
    }
    done_.emplace_back(from, to);
    return true;
  }
  void keep() { done_.clear(); }

 private:
  std::vector<std::pair<std::string, std::string>> done_;
};

class LocalStaging final : public Staging {
 public:
  LocalStaging(Context context, std::string folder, std::string shown, StagingOptions options)
      : context_(std::move(context)),
        folder_(std::move(folder)),
        shown_(std::move(shown)),
        options_(std::move(options)) {}

  OutputFile& create(std::string_view name, std::uint64_t length) override {
    const std::string shown = shown_ + std::string(name);
    FileDescriptor file;
    std::string temporary;
    if (files_.empty()) {
      options_.name = split_path(options_.name.empty() ? name : options_.name).name;
      Workspace::sweep(folder_, options_.name);
      file = create_unnamed(folder_);
    }
    if (!file) {
      temporary = spare_name(shown);
      file = FileDescriptor::open(temporary, O_RDWR | O_CREAT | O_EXCL, shown);
    }
    files_.emplace_back(std::string(name), shown, std::move(file), temporary, options_.sync)
        .reserve(length);
    return files_.back();
  }

  std::string set_aside() override {
    StagedFile& file = files_.front();
    file.seal();
    const std::string& path = temporary_name(file);
    workspace_->keep();
    return path;
  }

  OutputFile& adopt(std::string_view name, const std::string& path) override {
    const std::string folder = split_path(path).folder;
    if (!Workspace::is_workspace(split_path(folder.substr(0, folder.size() - 1)).name)) {
      return Staging::adopt(name, path);
    }
    const std::string shown = shown_ + std::string(name);
    const std::string temporary = spare_name(shown);
    rename_file(path, temporary, true, shown);
    rmdir(folder.c_str());
    FileDescriptor file = FileDescriptor::open(temporary, O_RDWR, shown);
    const auto length = static_cast<std::uint64_t>(lseek(file.get(), 0, SEEK_END));
    files_.emplace_back(std::string(name), shown, std::move(file), temporary, options_.sync)
        .truncate(length);
    return files_.back();
  }

  void publish(const Check& check) override {
    for (StagedFile& file : files_) {
      file.seal();
    }
    // Where no folder can be locked, a lone writer must still be served.
    const auto lock = FolderLock::wait(context_, folder_, shown_.empty() ? "." : shown_);
    Workspace::sweep(folder_, options_.name);
    const std::vector<std::string> old = check ? check() : std::vector<std::string>();
    for (const StagedFile& file : files_) {
      make_folders(split_path(folder_ + file.name()).folder, file.path());
    }
    if (options_.replace) {
      keep_permissions(old);
    }
    if (files_.size() == 1 && old.empty()) {
      publish_alone(files_.front());
    } else if (!files_.empty()) {
      publish_set(old);
    }
    workspace_.reset();
  }

 private:
  const Workspace& workspace(std::string_view shown) {
    return workspace_ ? *workspace_ : workspace_.emplace(folder_, options_.name, shown);
  }

  std::string spare_name(std::string_view shown) {
    return workspace(shown).path() + std::to_string(spare_names_++);
  }

  // Gives the file one, if it has none.
  const std::string& temporary_name(StagedFile& file) {
    if (file.temporary().empty()) {
      file.link_as(spare_name(file.path()));
    }
    return file.temporary();
  }

  // A file with a new name takes after the old root.
  void keep_permissions(std::span<const std::string> old) const {
    for (const StagedFile& file : files_) {
      if (!file.copy_permissions(folder_ + file.name()) &&
          !file.copy_permissions(folder_ + files_.front().name()) && !old.empty()) {
        file.copy_permissions(folder_ + old.front());
      }
    }
  }

  [[noreturn]] static void fail_taken(const StagedFile& file) {
    throw Error(ErrorKind::Conflict, "it exists already").with_remedy("force").in_file(file.path());
  }

  void publish_alone(StagedFile& file) {
    const std::string target = folder_ + file.name();
    if (!file.temporary().empty() || !file.link_as(target)) {
      if (!rename_file(temporary_name(file), target, options_.replace, file.path())) {
        fail_taken(file);
      }
    }
    sync_folders();
  }

  // Those of the set's names that are in use, in its order.
  std::vector<std::string> taken_names() const {
    std::vector<std::string> taken;
    for (const StagedFile& file : files_) {
      if (struct stat old{};
          options_.replace && lstat((folder_ + file.name()).c_str(), &old) == 0) {
        if (S_ISDIR(old.st_mode)) {
          fail_system(EISDIR, "replace it", file.path());
        }
        taken.push_back(file.name());
      }
    }
    return taken;
  }

  // The old root goes first and the new one comes last, so no root ever leads to a mixture. If it
  // is the only file in the way, it stays until the new one takes its place.
  void publish_set(std::span<const std::string> old) {
    StagedFile& root = files_.front();
    temporary_name(root);
    std::vector<std::string> going = taken_names();
    const bool root_taken = !going.empty() && going[0] == root.name();
    const bool over_root = root_taken && going.size() == 1;
    going.insert(going.begin() + (root_taken ? 1 : 0), old.begin(), old.end());
    Moves moves;
    if (!over_root && !going.empty()) {
      workspace(root.path()).expect_root(root.name(), root.path());
      for (const std::string& name : going) {
        const std::string shown = shown_ + name;
        moves.move(folder_ + name, workspace_->place_for_old(name, name == going[0], shown), shown);
      }
    }
    const auto move_in = [&](const StagedFile& file) {
      if (!moves.move(file.temporary(), folder_ + file.name(), file.path())) {
        fail_taken(file);
      }
    };
    std::for_each(files_.rbegin(), files_.rend() - 1, move_in);
    sync_folders();
    if (over_root) {
      rename_file(root.temporary(), folder_ + root.name(), true, root.path());
      moves.keep();
      for (const std::string& name : old) {
        rename_file(folder_ + name, spare_name(shown_ + name), true, shown_ + name);
      }
    } else {
      move_in(root);
    }
    sync_folders();
    moves.keep();
  }

  void sync_folders() const {
    std::optional<std::string> last;
    for (const StagedFile& file : files_) {
      const std::string folder = split_path(folder_ + file.name()).folder;
      if (options_.sync && std::exchange(last, folder) != folder) {
        sync_folder(folder, file.path());
      }
    }
  }

  Context context_;
  std::string folder_;
  std::string shown_;
  StagingOptions options_;
  std::optional<Workspace> workspace_;
  std::size_t spare_names_ = 0;
  std::deque<StagedFile> files_;
};

}  // namespace

std::unique_ptr<Staging> stage_locally(const Context& context, std::string folder,
                                       std::string shown, const StagingOptions& options) {
  return std::make_unique<LocalStaging>(context, std::move(folder), std::move(shown), options);
}

}  // namespace zt
