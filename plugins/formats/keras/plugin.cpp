// Keras 3: HDF5 weights with their side files, as a zip archive or a folder, whole or in shards.
#include "zt/sdk/plugin.hpp"

#include <set>
#include <unordered_map>

#include "common/archive_member.hpp"
#include "common/json_file.hpp"
#include "common/shards.hpp"
#include "common/zip.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::keras {
namespace {

using sdk::Value;

constexpr std::string_view weights_name = "model.weights.h5";
constexpr std::string_view hdf5_magic = "\x89HDF";
constexpr std::string_view index_suffix = ".weights.json";
constexpr std::string_view assets_folder = "assets/";
// Those that no runtime knows as a model's own. The last two are KerasHub's.
constexpr auto side_files =
    std::to_array<std::string_view>({"metadata.json", "preprocessor.json", "task.json"});

// The model's one file, or else the only index. Empty if there is neither.
std::string root_in(const sdk::Folder& folder) {
  std::vector<std::string> roots = folder.list();
  if (std::ranges::count(roots, weights_name) != 0) {
    return std::string(weights_name);
  }
  std::erase_if(roots,
                [](const std::string& name) { return !common::has_suffix(name, index_suffix); });
  const auto usual = std::ranges::find(roots, sdk::concat("model", index_suffix));
  if (roots.size() > 1 && usual == roots.end()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "the folder holds several models, ",
              sdk::quoted_list(roots, 20), "; name one of them");
  }
  return roots.empty() ? "" : usual != roots.end() ? *usual : roots.front();
}

// `weight_map` gives a file, or a list of files, for each group.
std::vector<std::string> shards_of(const sdk::Job& job, const sdk::File& index) {
  const Value map = common::read_json(job, index)["weight_map"];
  return sdk::in_file(index, [&] {
    if (!map.is_map()) {
      sdk::fail(ZT_ERROR_MALFORMED, "this is no index of weights: it has no object \"weight_map\"");
    }
    std::set<std::string> names;
    for (const auto& [group, entry] : sdk::entries_of(map)) {
      const Value files = entry.is_array() ? entry : Value::array({entry});
      for (std::size_t i = 0; i < files.size(); ++i) {
        const std::string name = sdk::text_or(files.item(i), "");
        if (name.empty() || name.ends_with('/')) {
          sdk::fail(ZT_ERROR_MALFORMED, "the index gives no file name for '", group, "'");
        }
        names.insert(name);
      }
    }
    return std::vector(names.begin(), names.end());
  });
}

// "NAME_00001.weights.h5" has "NAME.weights.json". Empty unless that is there and names the shard.
std::string index_of_shard(const sdk::Job& job, const sdk::Input& input) {
  const std::size_t mark = input.name.rfind('_');
  if (mark == std::string::npos || !input.name.ends_with(".weights.h5")) {
    return {};
  }
  const std::string name = sdk::concat(input.name.substr(0, mark), index_suffix);
  const sdk::File index = input.folder.find(name);
  return index && std::ranges::count(shards_of(job, index), input.name) != 0 ? name : "";
}

void require_all(const sdk::Folder& folder, const std::vector<std::string>& shards) {
  std::vector<std::string> missing = shards;
  std::erase_if(missing,
                [&](const std::string& name) { return static_cast<bool>(folder.find(name)); });
  if (!missing.empty()) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the checkpoint lacks ", missing.size(), " of its ",
              shards.size(), " weight files: ", sdk::quoted_list(missing),
              "; download what is missing into the same folder");
  }
}

// Gives their attributes. A group that spans several files has its own in each.
Value add_weight_files(const sdk::Catalog& catalog, const std::vector<std::string>& names) {
  Value::Entries attributes;
  std::unordered_map<std::string, Value> seen;
  for (const std::string& name : names) {
    for (const auto& [key, value] : sdk::entries_of(catalog.add_checkpoint({name})["attributes"])) {
      if (const auto [first, is_new] = seen.try_emplace(key, value); is_new) {
        attributes.emplace_back(key, value);
      } else if (first->second != value) {
        sdk::fail(ZT_ERROR_MALFORMED, "the attribute '", key, "' has another value in '", name,
                  "' than in an earlier shard; they are not from one checkpoint");
      }
    }
  }
  return Value::map(attributes);
}

// Layers keep their vocabularies there, under any name.
void add_assets(const sdk::Job& job, const sdk::Folder& folder, const sdk::Catalog& catalog) {
  std::vector<std::string> names = {std::string(assets_folder)};
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string name = names[i];
    job.check_limit(ZT_LIMIT_KEYS, names.size(), "the count of files in the folder");
    if (!name.ends_with('/')) {
      catalog.add_attachment({name});
      continue;
    }
    for (const std::string& entry : folder.list(name)) {
      if (!entry.starts_with('.')) {
        names.push_back(name + entry);
      }
    }
  }
}

void open_files(const sdk::Job& job, const sdk::Input& input, const std::string& root,
                const sdk::Catalog& catalog) {
  if (!common::has_suffix(root, ".json")) {
    catalog.describe({.attributes = add_weight_files(catalog, {root})});
  } else {
    const sdk::File index = root == input.name ? input.file : input.folder.open(root);
    const std::vector<std::string> shards = shards_of(job, index);
    require_all(input.folder, shards);
    catalog.describe({.kind = ZT_SOURCE_SHARDED,
                      .attributes = add_weight_files(catalog, shards),
                      .files = {index},
                      .indexed = true});
  }
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const std::string start =
      input.file ? common::StoredBytes{input.file, 0, input.file.length()}.text(0, 4) : "";
  if (start != common::zip_magic && common::has_suffix(input.name, ".h5")) {
    const std::string index = index_of_shard(job, input);
    open_files(job, input,
               index.empty() || job.option("shards").as_text() == "one" ? input.name : index,
               catalog);
    return;
  }
  if (start == common::zip_magic || (input.file && !common::has_suffix(input.name, ".json"))) {
    common::describe_archive(catalog, common::zip_members(job, input.file), weights_name);
    return;
  }
  const std::string root = input.file ? input.name : root_in(input.folder);
  if (root.empty()) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the folder holds no ", weights_name);
  }
  open_files(job, input, root, catalog);
  if (input.folder.find(side_files.front())) {
    for (const std::string_view name : side_files) {
      if (input.folder.find(name)) {
        catalog.add_attachment({std::string(name)});
      }
    }
    add_assets(job, input.folder, catalog);
  }
}

bool probe(const sdk::Job& job, const sdk::Input& input) {
  if (!input.file) {
    return std::ranges::any_of(input.folder.list(), [](const std::string& name) {
      return name == weights_name || common::has_suffix(name, index_suffix);
    });
  }
  // The first name rules out the archives of other formats, whose directories may be long.
  const std::string first = common::first_zip_name(input.file);
  if (first != weights_name && !first.ends_with(".json") && !first.starts_with(assets_folder)) {
    return common::has_suffix(input.name, index_suffix) || !index_of_shard(job, input).empty();
  }
  return std::ranges::count(common::zip_members(job, input.file), weights_name,
                            &common::ZipMember::name) != 0;
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Provider{
      .name = "keras",
      .extensions = {".keras", ".weights.json"},
      .magics = {{common::zip_magic}, {hdf5_magic}},
      .options = {common::zip_option(),
                  {.name = "shards",
                   .default_value = "all",
                   .help = "whether naming a shard reads its whole set, or that one file",
                   .choices = {"all", "one"}}},
      .probe = probe,
      .open = open,
      .container = true});
}

}  // namespace
}  // namespace zt::keras

ZT_PLUGIN("keras", ZT_VERSION, zt::keras::describe)
