// Checkpoints as Transformers saves them: one weight file, or shards and an index whose
// `weight_map` says which holds each tensor. The weight files may be of any format.
#pragma once

#include "common/weight_names.hpp"
#include "zt/sdk/provider.hpp"

namespace zt::common {

struct WeightIndex {
  std::string name;
  sdk::File file;
  std::string text;    // empty under index=ignore
  sdk::Value content;  // null under index=ignore
};

struct WeightFiles {
  std::optional<WeightIndex> index;
  std::vector<std::string> names;  // relative to the input's folder, sorted
  std::vector<sdk::File> files;    // for each name

  // With all but the attributes and the origin.
  sdk::Checkpoint checkpoint() const;
};

// `index`, `shards` and `variant`, which a provider that uses this must declare.
std::vector<sdk::Option> weight_options();

// Where the folder cannot be listed, only a model of that variant with a usual name is found.
std::vector<WeightSet> weight_sets_in(const sdk::Folder& folder, std::string_view variant,
                                      const WeightNaming& naming);

// The same, without an index that has lost all its shards and lies beside a whole model.
std::vector<WeightSet> current_weight_sets(const sdk::Job& job, const sdk::Folder& folder,
                                           std::string_view variant, const WeightNaming& naming);

// By its content: whether the file is an index of files with one of the extensions.
bool is_weight_index(const sdk::File& file, const WeightNaming& naming);

// Opens the files of a folder, an index, or the set of a weight file. Lists every one that is
// missing.
WeightFiles open_weight_files(const sdk::Job& job, const sdk::Input& input,
                              const WeightNaming& naming);

// `held` has the names of each file's tensors. Refuses a name in two files, and one that the index
// promises in vain. Warns of those that the index omits.
void check_weight_map(const sdk::Job& job, const WeightFiles& weights,
                      const std::vector<std::vector<std::string>>& held);

}  // namespace zt::common
