#include "convert/old_output.hpp"

#include <algorithm>
#include <map>

#include "zt/shard_files.hpp"
#include "convert/file_roles.hpp"
#include "zt/frame.hpp"
#include "store/local_folder.hpp"
#include "zt/manifest.hpp"

namespace zt {
namespace {

template <class Body>
auto or_nothing(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) {
      throw;
    }
    return {};
  }
}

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
FileSet indexed_set(const Context& context, const PlannedOutput& output, const std::string& index,
                    std::span<const std::string> entries) {
  FileSet set = {index};
  const std::optional<Source> old = open_old(context, output, index);
  for (const auto& file : old ? std::span(old->catalog().files).subspan(1)
                              : std::span<const std::shared_ptr<const Store>>()) {
    const std::string name = split_path(file->path()).name;
    const std::string owner = output_name_of(name);
    const auto is_its_index = [&](const std::string& entry) {
      return entry.ends_with(".json") && output_name_of(entry) == owner;
    };
    if (output.place.folder->path_of(name) == file->path() &&
        (owner == output.name || std::ranges::none_of(entries, is_its_index))) {
      set.push_back(name);
    }
  }
  return set;
}

}  // namespace

std::vector<std::string> list_if_possible(const Folder& folder, const std::string& prefix) {
  return or_nothing([&] { return folder.list(prefix); });
}

std::optional<Source> open_old(const Context& context, const PlannedOutput& output,
                               const std::string& name) {
  Context quiet = context;
  quiet.warn = nullptr;
  OpenOptions options{.options = output.store_options};
  options.options.emplace_back("attachments", "");
  return or_nothing([&] {
    return std::optional(Source::open(output.place.folder->path_of(name), options, quiet));
  });
}

std::vector<FileSet> old_sets(const Context& context, const PlannedOutput& output,
                              std::span<const std::string> entries) {
  const Folder& folder = *output.place.folder;
  std::vector<FileSet> sets;
  std::map<std::string, FileSet> numbered;
  for (const std::string& entry : entries) {
    if (entry == output.name) {
      sets.insert(sets.begin(), zt_set(context, folder, entry));
    } else if (output_name_of(entry) != output.name) {
      continue;
    } else if (shard_set_of(entry).empty()) {
      sets.push_back(indexed_set(context, output, entry, entries));
    } else if (output.format != "zt" || !is_zt_root(folder, entry)) {
      numbered[shard_set_of(entry)].push_back(entry);
    }
  }
  for (auto& [key, set] : numbered) {
    sets.push_back(std::move(set));
  }
  return sets;
}

}  // namespace zt
