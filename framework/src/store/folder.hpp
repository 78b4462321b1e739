// A folder, local or remote: the root of an input, or the place of an output.
#pragma once

#include <mutex>
#include <set>
#include <tuple>

#include "store/staging.hpp"
#include "zt/abi/file.h"
#include "zt/context.hpp"

namespace zt {

// A file by device and inode, or else by its URL.
using FileId = std::tuple<std::uint64_t, std::uint64_t, std::string>;

FileId file_id(const Store& file);
// Nothing if no file or folder is there. Links are followed.
std::optional<FileId> local_file_id(const std::string& path);

// It grows while the checkpoint is read, from any thread: a chunk may lie in any file.
class InputFiles {
 public:
  void add(const Store& file);
  void clear();
  // All under this folder counts from now on. Set it before any other thread reads.
  void set_repository(std::string path) { repository_ = std::move(path); }
  bool is_repository() const { return !repository_.empty(); }

  // `path` is one of the file's names, or its URL.
  bool contains(const FileId& id, const std::string& path) const;

 private:
  mutable std::mutex mutex_;
  std::set<FileId> files_;
  std::string repository_;
};

// Whether `path` is `folder` or lies under it, with links resolved. Both may be URLs.
bool is_inside(const std::string& path, const std::string& folder);

struct FileStatus {
  enum class Kind : std::uint8_t { Missing, File, Folder, Special };

  Kind kind = Kind::Missing;  // of a link's target; File if it leads nowhere
  bool link = false;
  FileId id{};
};

class Folder;

// For a folder that does not exist yet: what is put into `folder` appears there all at once.
struct NewFolder {
  std::shared_ptr<const Folder> folder{};
  // False if another process has filled a folder at that path meanwhile.
  std::function<bool()> publish{};
};

// Calls mean what those of zt_file_api do. Names are relative, and were passed by check_name().
class Folder {
 public:
  virtual ~Folder() = default;

  // As the user would spell it. The empty name gives the folder's own.
  virtual std::string path_of(std::string_view name) const = 0;
  virtual std::shared_ptr<const Store> open(std::string_view name) const = 0;
  virtual std::vector<std::string> list(std::string_view name) const = 0;
  virtual Value list_details(std::string_view /*name*/) const { return {}; }
  virtual bool is_folder(std::string_view name) const = 0;
  // As zt_store.pin. Nothing if the name's URL stays as it is.
  virtual std::optional<std::string> pin(std::string_view /*name*/) const { return {}; }
  virtual FileStatus status(std::string_view name) const;
  // The version, for put(), of a file that open() gave and that held `content`.
  virtual std::string version_of(const Store& file, ByteSpan /*content*/) const {
    return file.identity().etag;
  }
  virtual zt_put_result put(std::string_view name, ByteSpan bytes, zt_put_condition condition,
                            std::string_view version) const = 0;
  virtual void remove(std::string_view name) const = 0;
  // Ends a run of puts: makes them durable, and removes what they left lying.
  virtual void flush() const {}
  virtual std::unique_ptr<Staging> stage(const StagingOptions& options) const = 0;
  // Empty if this folder exists, or needs no making.
  virtual NewFolder begin_new() const { return {}; }

  // Null where open() would throw NotFound.
  std::shared_ptr<const Store> find(std::string_view name) const;
};

// A path or a URL, as a folder and perhaps a name in it.
struct ResolvedPath {
  std::shared_ptr<const Folder> folder{};
  std::string name{};  // empty if the path ends in '/'
};

// Malformed unless `name` stays under a folder, judged on the name alone.
void check_name(std::string_view name);

// The cause of an error about a range that passes the end of a file of `size` bytes.
std::string describe_shortfall(std::uint64_t size, std::uint64_t offset, std::uint64_t length);

// All of a range, which the caller knows to be small.
std::string read_all(const Location& location);
std::string read_range(const Store& file, std::uint64_t offset, std::uint64_t length);

// A pointer that does not own the store.
inline std::shared_ptr<const Store> borrow(const Store& file) {
  return {std::shared_ptr<void>(), &file};
}
// A store that owns its bytes.
Location locate_in_memory(std::string bytes, std::string name);

// Reads both, in bounded memory.
bool same_content(const Location& a, const Location& b);

// On a local disk.

// As Store::open, but under another name in messages.
std::shared_ptr<const Store> open_local_file(std::string_view path, std::string shown);

// Joined to the working directory if it is relative. Links are not resolved.
std::string absolute_path(std::string_view path);

// "a/b.zt" is "a/" and "b.zt"; "b.zt" is "" and "b.zt"; "a/" is "a/" and "".
struct PathParts {
  std::string folder;
  std::string name;
};
PathParts split_path(std::string_view path);

// `path` is empty for the working directory. `sync` is for put().
std::shared_ptr<const Folder> local_folder(std::string_view path, const Context& context = {},
                                           bool sync = true);

// `folder` and `shown` are empty or end in '/'; the second is the first's name in messages.
std::unique_ptr<Staging> stage_locally(const Context& context, std::string folder,
                                       std::string shown, const StagingOptions& options);

// An existing file, locked against other such stagings, to which create() appends. Unless it is
// published, it is cut back to its old length.
std::unique_ptr<Staging> stage_append(std::string_view path, bool sync);

}  // namespace zt
