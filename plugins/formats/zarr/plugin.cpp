// A plain Zarr folder of version 2 or 3: its arrays, named by their paths.
#include "zt/sdk/plugin.hpp"

#include <algorithm>
#include <filesystem>

#include "common/json_file.hpp"
#include "zarr/array.hpp"
#include "zarr/version2.hpp"

namespace zt::zarr {
namespace {

using sdk::Value;

constexpr const char* node_file = "zarr.json";
constexpr const char* array_file = ".zarray";
constexpr const char* group_file = ".zgroup";
constexpr const char* attributes_file = ".zattrs";

// For an array that is the root: "w.zarr/.zarray" holds "w".
std::string name_of_root(const sdk::File& metadata) {
  const std::string name = std::filesystem::path(metadata.path()).parent_path().filename();
  const std::string stem = name.ends_with(".zarr") ? name.substr(0, name.rfind('.')) : name;
  return stem.find_first_not_of('.') == std::string::npos ? "array" : stem;
}

class Lister {
 public:
  Lister(const sdk::Job& job, const sdk::Folder& root, const sdk::Catalog& catalog)
      : job_(job), root_(root), catalog_(catalog), decoder_(std::make_shared<ChunkDecoder>(job)) {}

  void run() {
    visit("", 0);
    if (!found_node_) {
      sdk::fail(ZT_ERROR_NOT_FOUND, "the folder holds no Zarr array or group");
    }
    if (!others_.empty()) {
      catalog_.add_loss("files",
                        "the files that belong to no array: " + sdk::quoted_list(others_, 20));
    }
    catalog_.describe({.kind = ZT_SOURCE_REPOSITORY, .attributes = Value::map(attributes_)});
  }

 private:
  // A folder without metadata counts as a group, since T5X writes none above its arrays.
  void visit(const std::string& prefix, std::uint64_t depth) {
    job_.check_limit(ZT_LIMIT_DEPTH, depth, "the nesting of groups");
    const sdk::File node = root_.find(prefix + node_file);
    const sdk::File array = node ? sdk::File() : root_.find(prefix + array_file);
    const Value json = read(node ? node : array);
    const Value attributes = node ? json["attributes"] : read(root_.find(prefix + attributes_file));
    found_node_ = found_node_ || node || array || root_.find(prefix + group_file);
    if (array || json["node_type"] == Value::text("array")) {
      add_array(prefix, node ? node : array, json, attributes);
      return;
    }
    if (node && json["node_type"] != Value::text("group")) {
      sdk::in_file(node,
                   [] { sdk::fail(ZT_ERROR_MALFORMED, "node_type must be 'array' or 'group'"); });
    }
    for (const auto& [key, value] : sdk::entries_of(attributes)) {
      count_bytes(prefix.size());
      attributes_.emplace_back(prefix + key, value);
    }
    visit_children(prefix, depth);
  }

  void visit_children(const std::string& prefix, std::uint64_t depth) {
    for (const std::string& name : root_.list(prefix)) {
      job_.check_limit(ZT_LIMIT_KEYS, ++entries_, "the count of files in the groups");
      const std::string path = prefix + name;
      count_bytes(path.size());
      const bool is_hidden = name.starts_with('.');
      if (!name.ends_with('/')) {
        others_.insert(others_.end(), is_hidden || name == node_file ? 0 : 1, path);
      } else if (!is_hidden || root_.find(path + node_file) || root_.find(path + array_file)) {
        visit(path, depth + 1);
      }
    }
  }

  // A fault of one array leaves the others readable.
  void add_array(const std::string& prefix, const sdk::File& file, const Value& json,
                 const Value& attributes) {
    sdk::Tensor tensor{
        .name = prefix.empty() ? name_of_root(file) : prefix.substr(0, prefix.size() - 1),
        .attributes = attributes.is_map() && attributes.size() != 0 ? attributes : Value()};
    sdk::in_tensor(tensor.name,
                   [&] { job_.check_limit(ZT_LIMIT_RANK, json["shape"].size(), "its rank"); });
    try {
      tensor.shape = parse_extents(json["shape"], "shape");
      tensor.parts = {array_part(root_, prefix,
                                 file.path().ends_with(array_file) ? as_version_3(json) : json,
                                 decoder_, !file.url().starts_with("file:"))};
    } catch (const sdk::Error& error) {
      if (error.kind != ZT_ERROR_MALFORMED && error.kind != ZT_ERROR_UNSUPPORTED) {
        throw;
      }
      tensor.unreadable = error.cause;
    }
    catalog_.add(tensor);
  }

  Value read(const sdk::File& file) {
    count_bytes(file ? file.length() : 0);
    return common::read_json(job_, file);
  }

  void count_bytes(std::uint64_t bytes) {
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, held_ += bytes, "the size of the metadata");
  }

  sdk::Job job_;
  sdk::Folder root_;
  sdk::Catalog catalog_;
  std::shared_ptr<ChunkDecoder> decoder_;
  Value::Entries attributes_;
  std::vector<std::string> others_;
  std::uint64_t entries_ = 0;
  std::uint64_t held_ = 0;
  bool found_node_ = false;
};

bool is_metadata(std::string_view name) {
  return name == node_file || name == array_file || name == group_file;
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  if (input.file && !is_metadata(input.name)) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "it is a file, and this format is a folder; name the folder");
  }
  Lister(job, input.folder, catalog).run();
}

// Looks into a few subfolders for an array with no group above it. A folder that only holds a store
// is none.
bool probe(const sdk::Job& /*job*/, const sdk::Input& input) {
  constexpr std::size_t most_folders = 32;
  if (input.file) {
    return is_metadata(input.name);
  }
  std::vector<std::string> prefixes = {""};
  for (std::size_t i = 0; i < std::min(prefixes.size(), most_folders); ++i) {
    const std::string prefix = prefixes[i];
    const std::vector<std::string> names = input.folder.list(prefix);
    if (std::ranges::any_of(names, is_metadata)) {
      return prefix.empty() ||
             (std::ranges::count(names, group_file) == 0 && !prefix.ends_with(".zarr/"));
    }
    // Depth first, so that the search reaches a leaf.
    auto next = prefixes.begin() + static_cast<std::ptrdiff_t>(i) + 1;
    for (const std::string& name : names) {
      if (name.ends_with('/') && !name.starts_with('.') && prefixes.size() < 4 * most_folders) {
        next = prefixes.insert(next, prefix + name) + 1;
      }
    }
  }
  return false;
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Provider{.name = "zarr",
                           .markers = {node_file, array_file, group_file},
                           .probe = probe,
                           .open = open});
}

}  // namespace
}  // namespace zt::zarr

ZT_PLUGIN("zarr", ZT_VERSION, zt::zarr::describe)
