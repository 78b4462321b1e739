// What lies where an output is to go.
#include <climits>
#include <filesystem>

#include "base/fail.hpp"
#include "convert/plan.hpp"

namespace zt {
namespace {

// A .zt with a manifest is a model of its own, such as an overlay's base.
bool is_zt_root(const Folder& folder, const std::string& name) {
  return or_nothing([&] { return read_footer(*folder.open(name)).manifest_length != 0; });
}

// A .zt root also names files that are another model's: a copy of a root has the shards of the
// original. Its own are the data shards that are named after it.
FileSet zt_set(const Context& context, const Folder& folder, const std::string& root) {
  FileSet set = {root};
  const auto manifest = or_nothing([&] { return read_manifest(*folder.open(root), context); });
  for (const Shard& shard : manifest ? manifest->shards : std::vector<Shard>()) {
    const std::string name = positional_name(root, shard.name);
    if (or_nothing([&] { return read_footer(*folder.open(name)).manifest_length == 0; })) {
      set.push_back(name);
    }
  }
  return set;
}

// An index may call its shards anything, but those named for another index are that one's.
FileSet indexed_set(const Plan::Impl& plan, const std::string& index,
                    std::span<const std::string> entries) {
  FileSet set = {index};
  const std::optional<Source> old = open_old(plan, index);
  if (!old) {
    return set;
  }
  for (const auto& file : std::span(old->catalog().files).subspan(1)) {
    const std::string name = split_path(file->path()).name;
    const std::string owner = plan.sink->parse_name(name).output;
    const auto is_its_index = [&](const std::string& entry) {
      const auto [whole, numbered] = plan.sink->parse_name(entry);
      return entry != owner && whole == owner && numbered.empty();
    };
    if (plan.place.folder->path_of(name) == file->path() &&
        (owner == plan.name || std::ranges::none_of(entries, is_its_index))) {
      set.push_back(name);
    }
  }
  return set;
}

// A hidden folder, such as .git, is another program's, and a link may lead anywhere.
void check_folder(const Folder& output, const std::string& folder) {
  if (split_path(folder).name.starts_with('.')) {
    fail(ErrorKind::InvalidInput, "a checkpoint may not write into the hidden folder '{}'", folder);
  }
  const FileStatus found = output.status(folder);
  if (found.link ||
      (found.kind != FileStatus::Kind::Missing && found.kind != FileStatus::Kind::Folder)) {
    fail(ErrorKind::InvalidInput,
         "'{}' is a link or a file, and must be a folder of the output's own; remove it or choose "
         "another path",
         folder);
  }
}

}  // namespace

std::optional<Source> open_old(const Plan::Impl& plan, const std::string& name) {
  Context quiet = plan.context;
  quiet.warn = nullptr;
  OpenOptions options{.options = plan.store_options};
  options.options.emplace_back("attachments", "");
  return or_nothing([&] {
    return std::optional(Source::open(plan.place.folder->path_of(name), options, quiet));
  });
}

std::vector<FileSet> old_sets(const Plan::Impl& plan, std::span<const std::string> entries) {
  const Folder& folder = *plan.place.folder;
  std::vector<FileSet> sets;
  std::map<std::string, FileSet> numbered;
  for (const std::string& entry : entries) {
    const OutputName parsed = plan.sink->parse_name(entry);
    const bool is_old =
        parsed.output == plan.name || std::ranges::any_of(plan.files, [&](const WrittenFile& file) {
          return entry.find('/') != std::string::npos &&
                 plan.sink->parse_name(file.path).output == parsed.output;
        });
    if (entry == plan.name) {
      sets.insert(sets.begin(), zt_set(plan.context, folder, entry));
    } else if (is_old && parsed.set.empty()) {
      sets.push_back(indexed_set(plan, entry, entries));
    } else if (is_old && !is_zt_root(folder, entry)) {
      numbered[parsed.set].push_back(entry);
    }
  }
  for (auto& [key, set] : numbered) {
    sets.push_back(std::move(set));
  }
  return sets;
}

void check_output_names(const Folder& output, std::span<const std::string> files) {
  std::set<std::string> names;
  std::set<std::string> folders;
  for (const std::string& file : files) {
    check_name(file);
    in_file(output.path_of(file), [&] {
      const auto plain = std::filesystem::path(file.substr(0, PATH_MAX)).lexically_normal();
      if (file.size() >= PATH_MAX || !plain.has_filename() || plain == ".") {
        fail(ErrorKind::InvalidInput, "{}",
             file.size() >= PATH_MAX ? "its name is too long" : "it is no file's name");
      }
      const std::string name = plain;
      bool clash = !names.insert(name).second || folders.contains(name);
      for (std::size_t end = 0; (end = name.find('/', end + 1)) != std::string::npos;) {
        if (const auto [folder, is_new] = folders.insert(name.substr(0, end)); is_new) {
          check_folder(output, *folder);
          clash = clash || names.contains(*folder);
        }
      }
      if (clash) {
        fail(ErrorKind::InvalidInput, "another of the output's files or folders has its name");
      }
    });
  }
}

}  // namespace zt
