#include "common/weight_index.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "common/shards.hpp"
#include "zt/sdk/file.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::common {
namespace {

constexpr std::string_view weight_map_key = "weight_map";
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

std::string read_start(const sdk::File& file, std::uint64_t length) {
  std::string text(std::min(length, file.length()), '\0');
  file.read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

// A binary file's length field may look like a brace, but a NUL follows it.
bool starts_as_json_object(const sdk::File& file) {
  const std::string start = read_start(file, 256);
  const std::size_t from = start.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  const std::size_t first = start.find_first_not_of(" \t\r\n", from);
  return first != std::string::npos && start[first] == '{' && start.find('\0') == std::string::npos;
}

void parse_index(const sdk::Job& job, WeightIndex& index) {
  sdk::in_file(index.file, [&] {
    job.check_limit(ZT_LIMIT_METADATA_BYTES, index.file.length(), "the index");
    index.text = read_start(index.file, index.file.length());
    index.content = job.parse_json(index.text);
    if (!index.content[weight_map_key].is_map()) {
      sdk::fail(ZT_ERROR_MALFORMED, "this is no index of weights: it has no object \"",
                weight_map_key, "\"");
    }
  });
}

std::string shard_of(std::string_view tensor, const sdk::Value& entry) {
  if (!entry.is_text() || entry.as_text().empty()) {
    sdk::fail_tensor(tensor, ZT_ERROR_MALFORMED, "the index gives no file name for it");
  }
  const std::string_view name = entry.as_text();
  if (name.starts_with('/') || sdk::concat("/", name, "/").find("/../") != std::string::npos) {
    sdk::fail_tensor(
        tensor, ZT_ERROR_MALFORMED, "the index puts it in '", name,
        "', which is outside the index's folder; move the shard there and mend the index");
  }
  return std::string(name.starts_with("./") ? name.substr(2) : name);
}

std::vector<std::string> shards_named_by(const WeightIndex& index) {
  return sdk::in_file(index.file, [&] {
    std::set<std::string> names;
    for (const auto& [tensor, entry] : sdk::entries_of(index.content[weight_map_key])) {
      names.insert(shard_of(tensor, entry));
    }
    return std::vector(names.begin(), names.end());
  });
}

// A web server lists nothing, so the usual names are tried there.
std::vector<std::string> list_folder(const sdk::Folder& folder, std::string_view variant,
                                     const WeightNaming& naming) {
  try {
    return folder.list();
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_UNSUPPORTED) {
      throw;
    }
  }
  const std::string infix = variant.empty() ? "" : sdk::concat(".", variant);
  const std::string_view extension = naming.extensions.front();
  for (const std::string_view stem : naming.usual_stems) {
    for (const std::string& name : {sdk::concat(stem, extension, ".index", infix, ".json"),
                                    sdk::concat(stem, infix, extension)}) {
      if (folder.find(name)) {
        return {name};
      }
    }
  }
  return {};
}

// None for an index that is missing or damaged.
std::vector<std::string> shards_in(const sdk::Job& job, const sdk::Folder& folder,
                                   const std::string& name) {
  WeightIndex index{name, folder.find(name), {}, {}};
  try {
    if (!index.file) {
      return {};
    }
    parse_index(job, index);
    return shards_named_by(index);
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_MALFORMED) {
      throw;
    }
    return {};
  }
}

bool index_names(const sdk::Job& job, const sdk::Folder& folder, const std::string& name,
                 const std::string& shard) {
  return std::ranges::binary_search(shards_in(job, folder, name), shard);
}

// Transformers leaves one when it saves into a folder again.
bool is_stale(const sdk::Job& job, const sdk::Folder& folder, const WeightSet& set,
              const std::vector<std::string>& names) {
  if (set.index.empty() || !set.files.empty() || !set.whole.empty() ||
      std::ranges::none_of(
          names, [&](const std::string& name) { return names_whole_model(name, set.stem); })) {
    return false;
  }
  const std::vector<std::string> shards = shards_in(job, folder, set.index);
  return !shards.empty() && std::ranges::none_of(shards, [&](const std::string& shard) {
    return static_cast<bool>(folder.find(shard));
  });
}

// A shard stands for its set: that of an index which names it, or else of its numbered name.
WeightSet set_of_file(const sdk::Job& job, const sdk::Input& input, const WeightNaming& naming,
                      bool ignore_index) {
  const std::optional<ShardName> shard = ShardName::parse(input.name);
  const bool numbered = shard && shard->count > 1 && shard->count <= most_shards;
  const bool local = input.file.url().starts_with("file:");
  if (!numbered && (!local || input.name.find_first_of("0123456789") == std::string::npos)) {
    return {.files = {input.name}};
  }
  const std::vector<std::string> names = list_folder(input.folder, "", naming);
  for (const std::string& name : ignore_index ? std::vector<std::string>() : names) {
    if (has_suffix(name, ".json") && name.find(".index.") != std::string::npos &&
        index_names(job, input.folder, name, input.name)) {
      return {.index = name};
    }
  }
  WeightSet set{.files = {input.name}, .numbered = numbered};
  // Some sets count from 0, and then may end on either number.
  for (const std::string& name :
       numbered ? std::vector{shard->file_name(0), shard->file_name(shard->count)}
                : std::vector<std::string>()) {
    if (name != input.name && std::ranges::binary_search(names, name)) {
      set.files.push_back(name);
    }
  }
  return set;
}

WeightSet find_set(const sdk::Job& job, const sdk::Input& input, const WeightNaming& naming,
                   bool ignore_index) {
  const std::string variant = sdk::text_or(job.option("variant"), "");
  if (!input.file) {
    std::vector<WeightSet> sets = current_weight_sets(job, input.folder, variant, naming);
    WeightSet set = choose_weight_set(
        sets.empty() ? weight_sets_in(input.folder, variant, naming) : std::move(sets), variant,
        naming);
    // Transformers reads one file in preference to an index, which is then an older save's.
    const bool stale = !set.whole.empty() && !index_names(job, input.folder, set.index, set.whole);
    return stale ? WeightSet{.files = {set.whole}} : set;
  }
  if (!variant.empty()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT,
              "the input option variant chooses among a folder's files; name the folder");
  }
  if (!starts_as_json_object(input.file) && !has_suffix(input.name, ".json")) {
    const bool alone = sdk::text_or(job.option("shards"), "") == "one";
    return alone ? WeightSet{.files = {input.name}} : set_of_file(job, input, naming, ignore_index);
  }
  if (ignore_index) {
    for (WeightSet& set : weight_sets_in(input.folder, "", naming)) {
      if (set.index == input.name) {
        return std::move(set);
      }
    }
  }
  return {.index = input.name};
}

sdk::File find_file(const sdk::Input& input, const std::string& name) {
  return input.file && name == input.name ? input.file : input.folder.find(name);
}

void open_all(const sdk::Input& input, WeightFiles& weights) {
  std::vector<std::string> missing;
  for (const std::string& name : weights.names) {
    weights.files.push_back(find_file(input, name));
    if (!weights.files.back()) {
      missing.push_back(name);
    }
  }
  if (!missing.empty()) {
    const sdk::Remedy one_shard{"input_options", "shards=one"};
    sdk::fail(weights.index ? sdk::Remedy() : one_shard, ZT_ERROR_NOT_FOUND,
              "the checkpoint lacks ", missing.size(), " of its ", weights.names.size(),
              " weight files: ", sdk::quoted_list(missing),
              "; download what is missing into the same folder",
              weights.index ? "" : ", or read this shard alone");
  }
}

}  // namespace

sdk::Checkpoint WeightFiles::checkpoint() const {
  sdk::Checkpoint result{.kind = index || files.size() > 1 ? ZT_SOURCE_SHARDED : ZT_SOURCE_FILE,
                         .files = files,
                         .indexed = index.has_value()};
  if (index) {
    result.files.insert(result.files.begin(), index->file);
  }
  return result;
}

std::vector<sdk::Option> weight_options() {
  return {{.name = "index",
           .default_value = "check",
           .help = "check the shards against their index, or take them as they are",
           .choices = {"check", "ignore"}},
          {.name = "shards",
           .default_value = "all",
           .help = "whether naming a shard reads its whole set, or that one file",
           .choices = {"all", "one"}},
          {.name = "variant", .help = "which of a folder's variants to read, such as fp16"}};
}

std::vector<WeightSet> weight_sets_in(const sdk::Folder& folder, std::string_view variant,
                                      const WeightNaming& naming) {
  return group_weight_files(list_folder(folder, variant, naming), naming);
}

std::vector<WeightSet> current_weight_sets(const sdk::Job& job, const sdk::Folder& folder,
                                           std::string_view variant, const WeightNaming& naming) {
  const std::vector<std::string> names = list_folder(folder, variant, naming);
  std::vector<WeightSet> sets = group_weight_files(names, naming);
  std::erase_if(sets, [&](const WeightSet& set) { return is_stale(job, folder, set, names); });
  return sets;
}

bool is_weight_index(const sdk::File& file, const WeightNaming& naming) {
  if (!starts_as_json_object(file)) {
    return false;
  }
  const std::string start = read_start(file, 1U << 20);
  const std::size_t map = start.find(sdk::concat("\"", weight_map_key, "\""));
  return std::any_of(naming.extensions.begin(), naming.extensions.end(), [&](auto extension) {
    return start.find(sdk::concat(extension, "\""), map) != std::string::npos;
  });
}

WeightFiles open_weight_files(const sdk::Job& job, const sdk::Input& input,
                              const WeightNaming& naming) {
  const bool ignore_index = sdk::text_or(job.option("index"), "") == "ignore";
  const WeightSet set = find_set(job, input, naming, ignore_index);
  WeightFiles weights{.index = {}, .names = set.members(), .files = {}};
  if (!set.index.empty()) {
    WeightIndex index{
        set.index, input.name == set.index ? input.file : input.folder.open(set.index), {}, {}};
    weights.index = index;
    if (!ignore_index || weights.names.empty()) {
      parse_index(job, index);
      weights.names = shards_named_by(index);
    }
    if (!ignore_index) {
      weights.index = std::move(index);
    }
  } else if (weights.names.size() > 1) {
    job.warn("the ", weights.names.size(), " shards from '", weights.names.front(),
             "' on have no index; taking them as they are");
  }
  open_all(input, weights);
  return weights;
}

void check_weight_map(const sdk::Job& job, const WeightFiles& weights,
                      const std::vector<std::vector<std::string>>& held) {
  if (!weights.index && held.size() == 1) {
    return;
  }
  const sdk::Value map = weights.index ? weights.index->content[weight_map_key] : sdk::Value();
  std::unordered_map<std::string_view, std::size_t> holders;
  std::vector<std::string> omitted;
  for (std::size_t file = 0; file < held.size(); ++file) {
    for (const std::string& tensor : held[file]) {
      if (const auto [first, is_new] = holders.try_emplace(tensor, file); !is_new) {
        sdk::fail_tensor(tensor, ZT_ERROR_MALFORMED, "it is in both '",
                         weights.names[first->second], "' and '", weights.names[file],
                         "'; the shards are not from one checkpoint");
      }
      if (map.is_map() && !map.contains(tensor)) {
        omitted.push_back(tensor);
      }
    }
  }
  for (const auto& [tensor, entry] : sdk::entries_of(map)) {
    const std::string shard = shard_of(tensor, entry);
    if (const auto holder = holders.find(tensor);
        holder == holders.end() || weights.names[holder->second] != shard) {
      sdk::in_tensor(tensor, [&] {
        sdk::fail(sdk::Remedy{"input_options", "index=ignore"}, ZT_ERROR_MALFORMED,
                  "the index puts it in '", shard,
                  "', which lacks it, so the shards can only be taken as they are");
      });
    }
  }
  if (!omitted.empty()) {
    job.warn(weights.index->file.path(), ": keeping ", sdk::quoted_list(omitted),
             ", which the shards hold and the index omits");
  }
}

}  // namespace zt::common
