#include "common/weight_names.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>

#include "common/shards.hpp"
#include "zt/sdk/host.hpp"

namespace zt::common {
namespace {

// The files that share a stem and an extension.
struct Family {
  std::string index;
  std::string whole;
  std::map<std::uint64_t, std::vector<std::string>> numbered;  // by the count in their names
};

std::map<std::string, Family> families_of(const std::vector<std::string>& names,
                                          std::string_view extension) {
  std::map<std::string, Family> families;
  for (const std::string& name : names) {
    if (name.starts_with('.')) {
      continue;
    }
    if (const std::optional<std::string> stem = index_stem(name, extension)) {
      families[*stem].index = name;
    } else if (has_suffix(name, extension)) {
      const std::string bare = name.substr(0, name.size() - extension.size());
      const std::optional<ShardName> shard = ShardName::parse(bare);
      if (shard && shard->count <= most_shards) {
        families[shard->head + shard->tail].numbered[shard->count].push_back(name);
      } else {
        families[bare].whole = name;
      }
    }
  }
  return families;
}

// Keeps the sets that pass, unless none does.
template <class Test>
void prefer(std::vector<WeightSet>& sets, const Test& passes) {
  if (std::any_of(sets.begin(), sets.end(), passes)) {
    std::erase_if(sets, [&](const WeightSet& set) { return !passes(set); });
  }
}

std::string_view without_variant(std::string_view stem) { return stem.substr(0, stem.rfind('.')); }

void prefer_plain(std::vector<WeightSet>& sets) {
  std::set<std::string, std::less<>> stems;
  for (const WeightSet& set : sets) {
    stems.insert(set.stem);
  }
  prefer(sets, [&](const WeightSet& set) {
    return without_variant(set.stem) == set.stem || !stems.contains(without_variant(set.stem));
  });
}

std::string leading_files(const std::vector<WeightSet>& sets) {
  std::vector<std::string> names;
  names.reserve(sets.size());
  for (const WeightSet& set : sets) {
    names.push_back(set.index.empty() ? set.files.front() : set.index);
  }
  return sdk::quoted_list(names, 20);
}

}  // namespace

std::optional<std::string> index_stem(std::string_view name, std::string_view extension) {
  constexpr std::string_view json = ".json";
  if (!has_suffix(name, json)) {
    return std::nullopt;
  }
  name.remove_suffix(json.size());
  const std::string marker = sdk::concat(extension, ".index");
  const std::size_t at = name.rfind(marker);
  if (at == std::string_view::npos) {
    return std::nullopt;
  }
  return sdk::concat(name.substr(0, at), name.substr(at + marker.size()));
}

// An output may have any extension, and its index repeats it.
sdk::Value parse_weight_name(std::string_view name) {
  const std::string_view whole = name.substr(0, name.rfind(".index."));
  const std::string_view suffix = whole.substr(std::min(whole.rfind('.'), whole.size()));
  const std::optional<std::string> stem = index_stem(name, suffix);
  if (!stem || whole == name) {
    return parse_shard_name(name);
  }
  return sdk::Value::map({{"output", sdk::Value::text(sdk::concat(*stem, suffix))}});
}

bool names_whole_model(std::string_view name, std::string_view stem) {
  constexpr auto usual_stems = std::to_array<std::string_view>(
      {"model", "pytorch_model", "flax_model", "diffusion_pytorch_model", "consolidated"});
  constexpr auto extensions = std::to_array<std::string_view>(
      {".safetensors", ".sft", ".bin", ".pt", ".pth", ".ckpt", ".npz", ".msgpack", ".weights.h5"});
  const std::string_view own = name.substr(0, name.find_first_of(".-"));
  const bool is_usual =
      own == stem.substr(0, stem.find('.')) || std::ranges::count(usual_stems, own) != 0;
  return has_suffix(name, ".gguf") || has_suffix(name, ".zt") ||
         (is_usual && std::ranges::any_of(extensions, std::bind_front(has_suffix, name)));
}

std::vector<std::string> WeightSet::members() const {
  if (!numbered) {
    return files;
  }
  std::map<std::uint64_t, std::string> by_number;
  for (const std::string& name : files) {
    by_number.emplace(ShardName::parse(name)->number, name);
  }
  // Some sets count from 0, with or without a file for the count itself.
  const ShardName set = *ShardName::parse(by_number.begin()->second);
  const std::uint64_t end = by_number.contains(0) ? set.count : set.count + 1;
  for (std::uint64_t number = 1; number < end; ++number) {
    by_number.try_emplace(number, set.file_name(number));
  }
  std::vector<std::string> names;
  names.reserve(by_number.size());
  for (const auto& member : by_number) {
    names.push_back(member.second);
  }
  return names;
}

std::vector<WeightSet> group_weight_files(const std::vector<std::string>& names,
                                          const WeightNaming& naming) {
  std::vector<WeightSet> sets;
  for (const std::string_view extension : naming.extensions) {
    for (const auto& [stem, family] : families_of(names, extension)) {
      if (!family.index.empty()) {
        const bool beside = family.numbered.size() == 1;
        sets.push_back({stem, family.index,
                        beside ? family.numbered.begin()->second : std::vector<std::string>(),
                        beside, family.whole});
        continue;
      }
      if (!family.whole.empty()) {
        sets.push_back({stem, "", {family.whole}});
        continue;  // as in Transformers, it wins over shards
      }
      for (const auto& numbered : family.numbered) {
        sets.push_back({stem, "", numbered.second, true});
      }
    }
  }
  return sets;
}

WeightSet choose_weight_set(std::vector<WeightSet> sets, std::string_view variant,
                            const WeightNaming& naming) {
  if (sets.empty()) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the folder holds no ", naming.extensions.front(), " file");
  }
  const std::string suffix = variant.empty() ? "" : sdk::concat(".", variant);
  const auto is_wanted = [&](const WeightSet& set) { return set.stem.ends_with(suffix); };
  if (std::none_of(sets.begin(), sets.end(), is_wanted)) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the folder has no variant '", variant, "'; it holds ",
              leading_files(sets));
  }
  prefer(sets, is_wanted);
  prefer_plain(sets);
  const std::string_view model = without_variant(sets.front().stem);
  const bool only_variants = std::all_of(sets.begin(), sets.end(), [&](const WeightSet& set) {
    return set.stem != model && without_variant(set.stem) == model;
  });
  if (!only_variants) {
    prefer(sets, [](const WeightSet& set) { return !set.index.empty(); });
  }
  for (const std::string_view usual : naming.usual_stems) {
    prefer(sets, [&](const WeightSet& set) { return set.stem == sdk::concat(usual, suffix); });
  }
  if (sets.size() > 1) {
    sdk::fail(sdk::Remedy{"input_options", "variant=NAME"}, ZT_ERROR_INVALID_INPUT,
              "the folder holds several models, ", leading_files(sets),
              "; name one file, name several to merge them, or choose a variant");
  }
  return std::move(sets.front());
}

}  // namespace zt::common
