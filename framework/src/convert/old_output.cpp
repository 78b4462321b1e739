#include "convert/old_output.hpp"

#include <algorithm>
#include <map>

#include "zt/shard_files.hpp"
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
FileSet indexed_set(const Plan::Impl& plan, const std::string& index,
                    std::span<const std::string> entries) {
  FileSet set = {index};
  const std::optional<Source> old = open_old(plan, index);
  for (const auto& file : old ? std::span(old->catalog().files).subspan(1)
                              : std::span<const std::shared_ptr<const Store>>()) {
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

}  // namespace

std::vector<std::string> list_if_possible(const Folder& folder, const std::string& prefix) {
  return or_nothing([&] { return folder.list(prefix); });
}

std::optional<Source> open_old(const Plan::Impl& plan,
                               const std::string& name) {
  Context quiet = plan.context;
  quiet.warn = nullptr;
  OpenOptions options{.options = plan.store_options};
  options.options.emplace_back("attachments", "");
  return or_nothing([&] {
    return std::optional(Source::open(plan.place.folder->path_of(name), options, quiet));
  });
}

std::vector<FileSet> old_sets(const Plan::Impl& plan,
                              std::span<const std::string> entries) {
  const Folder& folder = *plan.place.folder;
  std::vector<FileSet> sets;
  std::map<std::string, FileSet> numbered;
  for (const std::string& entry : entries) {
    const OutputName parsed = plan.sink->parse_name(entry);
    if (entry == plan.name) {
      sets.insert(sets.begin(), zt_set(plan.context, folder, entry));
    } else if (parsed.output == plan.name && parsed.set.empty()) {
      sets.push_back(indexed_set(plan, entry, entries));
    } else if (parsed.output == plan.name && !is_zt_root(folder, entry)) {
      numbered[parsed.set].push_back(entry);
    }
  }
for (auto& [key, set] : numbered) {
    sets.push_back(std::move(set));
  }
  return sets;
}

}  // namespace zt
