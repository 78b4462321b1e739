#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "store/folder.hpp"
#include "store/workspace.hpp"

namespace zt {
namespace {

class LocalFolder final : public Folder {
 public:
  LocalFolder(Context context, std::string_view path, std::string_view shown, bool sync)
      : context_(std::move(context)),
        path_(std::filesystem::path(path) / ""),
        shown_(std::filesystem::path(shown) / ""),
        sync_(sync) {}

  std::string path_of(std::string_view name) const override {
    return shown_.empty() && name.empty() ? "." : shown_ + std::string(name);
  }

  std::shared_ptr<const Store> open(std::string_view name) const override {
    return open_local_file(real(name), path_of(name));
  }

  std::vector<std::string> list(std::string_view name) const override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(real(name.empty() ? "." : name), error), end;
         !error && entry != end; entry.increment(error)) {
      std::error_code dangling;
      std::string found = entry->path().filename();
      if (!Workspace::is_workspace(found)) {
        names.push_back(entry->is_directory(dangling) ? found + "/" : std::move(found));
      }
    }
    if (error && error.value() != ENOENT && error.value() != ENOTDIR) {
      fail_system(error.value(), "list it", path_of(name));
    }
    std::ranges::sort(names);
    return names;
  }

  bool is_folder(std::string_view name) const override {
    return status(name).kind == FileStatus::Kind::Folder;
  }

  FileStatus status(std::string_view name) const override {
    using Kind = FileStatus::Kind;
    const std::string path = name.empty() ? real(".") : real(name);
    struct stat found{};
    if (lstat(path.c_str(), &found) != 0) {
      return {errno == ENOTDIR && name.empty() ? Kind::File : Kind::Missing};
    }
    const bool link = S_ISLNK(found.st_mode);
    const bool regular = (link && stat(path.c_str(), &found) != 0) || S_ISREG(found.st_mode);
    return {regular                  ? Kind::File
            : S_ISDIR(found.st_mode) ? Kind::Folder
                                     : Kind::Special,
            link,
            {found.st_dev, found.st_ino, ""}};
  }

  NewFolder begin_new() const override {
    const PathParts path = split_path(path_.substr(0, path_.find_last_not_of('/') + 1));
    // Even if the folder exists, a run that was to make it may have been killed.
    Workspace::sweep(path.folder, path.name);
    if (is_folder("")) {
      return {};
    }
    // The workspace is private, so the folder that is published is one inside it.
    const auto workspace = std::make_shared<const Workspace>(path.folder, path.name, shown_);
    const auto inner =
        std::make_shared<LocalFolder>(Context(), workspace->path() + "new", shown_, sync_);
    make_folders(inner->path_, shown_);
    return {inner, [workspace, inner, path] { return inner->move_to(path); }};
  }

  // Inode numbers are reused and clocks are coarse, so only the content tells versions apart.
  std::string version_of(const Store& /*file*/, ByteSpan content) const override {
    return fmt::format("{}-{:016x}", content.size(), xxh3(content));
  }

  zt_put_result put(std::string_view name, ByteSpan bytes, zt_put_condition condition,
                    std::string_view version) const override {
    const std::string temporary = write_temporary(name, bytes);
    const bool done = condition == ZT_PUT_IF_VERSION
                          ? commit(temporary, name, version)
                          : place(temporary, name, condition == ZT_PUT_ALWAYS);
    if (!done) {
      unlink(temporary.c_str());
    }
    return done ? ZT_PUT_DONE : ZT_PUT_CONFLICT;
  }

  void remove(std::string_view name) const override {
    if (unlink(real(name).c_str()) != 0 && errno != ENOENT) {
      fail_system(errno, "remove it", path_of(name));
    }
  }

  std::unique_ptr<Staging> stage(const StagingOptions& options) const override {
    return stage_locally(context_, path_, shown_, options);
  }

  void flush() const override {
    sync_placed();
    const std::scoped_lock lock(mutex_);
    workspace_.reset();
  }

 private:
  bool move_to(const PathParts& target) const {
    flush();
    if (std::rename(path_.c_str(), (target.folder + target.name).c_str()) != 0) {
      if (errno == ENOTEMPTY || errno == EEXIST) {
        return false;
      }
      fail_system(errno, "put it in place", shown_);
    }
    if (sync_) {
      sync_folder(target.folder, shown_);
    }
    return true;
  }

  void sync_placed() const {
    std::vector<std::string> names;
    {
      const std::scoped_lock lock(mutex_);
      names.swap(unsynced_);
    }
    std::set<std::string> folders;
    for (const std::string& name : names) {
      if (const auto file =
              FileDescriptor::try_open(real(name), O_RDONLY)) {  // else it was removed
        file.sync(path_of(name));
      }
      for (std::size_t end = 0; end != std::string::npos; end = name.find('/', end + 1)) {
        folders.insert(name.substr(0, end));
      }
    }
    for (const std::string& folder : folders) {
      sync_folder(real(folder), path_of(folder));
    }
  }

  std::string real(std::string_view name) const { return path_ + std::string(name); }

  std::string write_temporary(std::string_view name, ByteSpan bytes) const {
    std::string temporary;
    {
      const std::scoped_lock lock(mutex_);
      if (!workspace_) {
        Workspace::sweep(path_, "put");
        workspace_.emplace(path_, "put", path_of(""));
      }
      temporary = workspace_->path() + std::to_string(temporaries_++);
      if (const std::string parent = split_path(name).folder; !parents_.contains(parent)) {
        make_folders(real(parent), path_of(name));
        parents_.insert(parent);
      }
    }
    const auto file = FileDescriptor::open(temporary, O_WRONLY | O_CREAT | O_EXCL, path_of(name));
    file.write(0, bytes, path_of(name));
    if (sync_) {
      file.start_writeback();
    }
    return temporary;
  }

  bool place(const std::string& temporary, std::string_view name, bool replace) const {
    const bool done = rename_file(temporary, real(name), replace, path_of(name));
    if (done && sync_) {
      const std::scoped_lock lock(mutex_);
      unsynced_.emplace_back(name);
    }
    return done;
  }

  bool commit(const std::string& temporary, std::string_view name, std::string_view version) const {
    if (sync_) {
      sync_placed();
      FileDescriptor::open(temporary, O_RDONLY, path_of(name)).sync(path_of(name));
    }
    const auto lock = FolderLock::wait(context_, path_, path_of(""));
    if (!lock) {
      fail_system(errno, "lock it", path_of(""));
    }
    const auto old = find(name);
    if (!old || version_of(*old, as_bytes(read_all({old, 0, old->size()}))) != version) {
      return false;
    }
    rename_file(temporary, real(name), true, path_of(name));
    if (sync_) {
      sync_folder(split_path(real(name)).folder, path_of(name));
    }
    return true;
  }

  Context context_;
  std::string path_;  // these two are empty or end in '/'
  std::string shown_;
  bool sync_;
  mutable std::mutex mutex_;
  mutable std::optional<Workspace> workspace_;
  mutable std::size_t temporaries_ = 0;
  mutable std::set<std::string> parents_;  // that are known to exist
  mutable std::vector<std::string> unsynced_;
};

}  // namespace

PathParts split_path(std::string_view path) {
  const std::size_t start = path.rfind('/') + 1;
  return {std::string(path.substr(0, start)), std::string(path.substr(start))};
}

std::shared_ptr<const Folder> local_folder(std::string_view path, const Context& context,
                                           bool sync) {
  return std::make_shared<LocalFolder>(context, path, path, sync);
}

}  // namespace zt
