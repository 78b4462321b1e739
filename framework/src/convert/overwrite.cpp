#include "convert/overwrite.hpp"

#include <sys/stat.h>

#include <set>
#include <unordered_set>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "container/shards.hpp"
#include "convert/output_names.hpp"
#include "format/frame.hpp"
#include "store/local_folder.hpp"
#include "zt/manifest.hpp"

namespace zt {
namespace {

// A file by device and inode, or else by its URL.
using FileId = std::tuple<std::uint64_t, std::uint64_t, std::string>;

FileId id_of(const Store& store) {
  Store::Identity identity = store.identity();
  return {identity.device, identity.inode, identity.inode != 0 ? "" : std::move(identity.url)};
}

std::optional<FileId> local_id(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    return std::nullopt;
  }
  return FileId(status.st_dev, status.st_ino, "");
}

std::set<FileId> input_files(const Catalog& source) {
  std::unordered_set<const Store*> seen = {nullptr};
  std::set<FileId> ids;
  const auto add = [&](const std::shared_ptr<const Store>& store) {
    if (seen.insert(store.get()).second) {
      ids.insert(id_of(*store));
    }
  };
  std::ranges::for_each(source.files, add);
  for (const Attachment& attachment : source.attachments) {
    add(attachment.location.store);
  }
  for (const TensorInfo& tensor : source.tensors) {
    for (const PartInfo& part : tensor.parts) {
      add(part.location.store);
    }
  }
  ids.erase(FileId());
  return ids;
}

// Nothing if the name is free. Only a regular file, or a link that leads nowhere, may be replaced.
std::optional<FileId> existing(const Place& place, const std::string& name) {
  if (!place.local) {
    const auto file = place.folder->find(name);
    return file ? std::optional(id_of(*file)) : std::nullopt;
  }
  const std::string path = split_path(*place.local).folder + name;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 && lstat(path.c_str(), &status) != 0) {
    return std::nullopt;
  }
  if (S_ISDIR(status.st_mode)) {
    fail(ErrorKind::InvalidInput, "it is a folder; to write into it, end the path with '/'");
  }
  if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
    fail(ErrorKind::InvalidInput, "it is a pipe, socket or device; an output is a regular file");
  }
  return FileId(status.st_dev, status.st_ino, "");
}

// "m-00002-of-00003.gguf" without its own number; nothing for a name of another form.
std::optional<std::string> set_of(std::string_view path) {
  const std::size_t mark = path.rfind("-of-");
  if (mark == std::string_view::npos || !glob_matches("*-[0-9]*-of-[0-9]*.*", path)) {
    return std::nullopt;
  }
  const std::size_t start = path.substr(0, mark).find_last_not_of("0123456789") + 1;
  return start < mark ? std::optional(fmt::format("{}{}", path.substr(0, start), path.substr(mark)))
                      : std::nullopt;
}

// `ztconvert m-*.safetensors` makes the last shard the output, and no input then names it.
bool is_sibling_shard(const Catalog& source, const std::string& path) {
  const auto set = set_of(path);
  return set &&
         std::ranges::any_of(source.files, [&](auto& f) { return set_of(f->path()) == set; });
}

// "m" for "m.gguf", "m-00001-of-00003.gguf" and "m.safetensors.index.json".
std::string stem_of(std::string_view path) {
  std::string name = split_path(path).name;
  name = name.substr(0, name.rfind(".index."));
  if (const auto set = set_of(name)) {
    return set->substr(0, set->rfind("--of-"));
  }
  return name.substr(0, name.rfind('.'));
}

// A .zt root also names files that are another model's: an overlay its base, and a copy of a root
// the shards of the original. Its own are the data shards that are named after it.
bool is_own_file(const Source& old, std::size_t index) {
  const Catalog& catalog = old.catalog();
  const Store& file = *catalog.files[index];
  const std::string name = split_path(file.path()).name;
  if (file.path() == catalog.root) {
    return true;
  }
  if (old.manifest() == nullptr) {
    return !catalog.index.empty() || set_of(name).has_value();
  }
  const std::string& shard = old.manifest()->shards[index - 1].name;
  return name == positional_name(split_path(catalog.root).name, shard) &&
         read_footer(file).manifest_length == 0;
}

std::optional<Source> open_quietly(const std::string& path, const OpenOptions& options,
                                   Context context) {
  context.warn = nullptr;
  context.progress = nullptr;
  try {
    return Source::open(path, options, context);
  } catch (const Error&) {
    return std::nullopt;
  }
}

[[noreturn]] void refuse_input() {
  fail(ErrorKind::InvalidInput,
       "the output is an input, or a part of one, and an input is never replaced; choose another "
       "path");
}

}  // namespace

void check_outputs(const Catalog& source, const Place& place, std::span<const WrittenFile> files,
                   bool force) {
  check_output_names(place, files);
  const std::set<FileId> inputs = input_files(source);
  std::optional<std::string> taken;
  for (const WrittenFile& file : files) {
    const std::string path = place.folder->path_of(file.path);
    in_file(path, [&] {
      if (const auto id = existing(place, file.path)) {
        if (inputs.contains(*id) || (file.path == place.name && is_sibling_shard(source, path))) {
          refuse_input();
        }
        taken = taken.value_or(path);
      }
    });
  }
  if (!force && !taken && place.name.empty() && !place.folder->list("").empty()) {
    taken = place.folder->path_of("");
  }
  if (!force && taken) {
    throw Error(ErrorKind::InvalidInput, "it exists already; pass --force to replace it")
        .in_file(*taken);
  }
}

void check_repository(const Catalog& source, const Place& place) {
  if (source.kind != SourceKind::Repository) {
    return;
  }
  const auto id = place.local ? local_id(*place.local) : std::nullopt;
  if (source.root == place.folder->path_of("") || (id && id == local_id(source.root))) {
    refuse_input();
  }
}

std::vector<std::string> superseded_files(const Source& source, const Place& place,
                                          std::span<const WrittenFile> files,
                                          const OpenOptions& options) {
  const bool is_folder = place.name.empty();
  const std::string root = place.folder->path_of(is_folder ? "" : files[0].path);
  const std::optional<Source> opened = open_quietly(root, options, source.context());
  if (!opened || (!is_folder && opened->catalog().root != root)) {
    return {};
  }
  const Catalog& old = opened->catalog();
  // A folder may hold a model that no conversion to it made, and that nobody asked to remove.
  if (const std::string stem = stem_of(old.root);
      stem != "model" && stem != stem_of(files[0].path)) {
    warn(source.context(),
         fmt::format("{}: left in place, since the new output has another name", old.root));
    return {};
  }
  const std::set<FileId> inputs = input_files(source.catalog());
  std::set<std::string> kept;
  for (const WrittenFile& file : files) {
    kept.insert(place.folder->path_of(file.path));
  }
  std::vector<std::string> names;
  for (std::size_t index = 0; index < old.files.size(); ++index) {
    const Store& file = *old.files[index];
    const std::string name = split_path(file.path()).name;
    if (place.folder->path_of(name) == file.path() && !kept.contains(file.path()) &&
        !inputs.contains(id_of(file)) && is_own_file(*opened, index)) {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace zt
