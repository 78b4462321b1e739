// What torch.save writes: one file, or shards with an index.
#include "zt/sdk/plugin.hpp"

#include <algorithm>

#include "common/single_file.hpp"
#include "common/weight_index.hpp"
#include "common/zip.hpp"
#include "pytorch/flatten.hpp"
#include "zt/sdk/file.hpp"

namespace zt::pytorch {
namespace {

common::WeightNaming naming() {
  return {{".bin", ".pt", ".pth", ".ckpt"},
          {"pytorch_model", "diffusion_pytorch_model", "adapter_model"}};
}

// A name that comes twice, in one file or in two, must have one value.
class Attributes {
 public:
  void add(const sdk::Value::Entries& entries) {
    for (const auto& [name, value] : entries) {
      const auto [known, is_new] = values_.try_emplace(name, value);
      if (is_new) {
        entries_.emplace_back(name, value);
      } else if (known->second != value) {
        sdk::fail(ZT_ERROR_MALFORMED, "two different values are named '", name, "'");
      }
    }
  }
  sdk::Value map() const { return sdk::Value::map(entries_); }

 private:
  sdk::Value::Entries entries_;
  std::unordered_map<std::string, sdk::Value> values_;
};

void declare_unknown(const sdk::Catalog& catalog, const std::vector<std::string>& unknown) {
  constexpr std::size_t most_shown = 20;
  std::string list;
  for (std::size_t i = 0; i < std::min(unknown.size(), most_shown); ++i) {
    list += sdk::concat(i == 0 ? "" : ", ", unknown[i]);
  }
  if (unknown.size() > most_shown) {
    list += sdk::concat(" and ", unknown.size() - most_shown, " more");
  }
  if (!unknown.empty()) {
    catalog.add_loss(
        "objects", "what only running Python code could rebuild, with any tensors in it: " + list);
  }
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const common::WeightFiles weights = common::open_weight_files(job, input, naming());
  std::vector<std::vector<std::string>> held(weights.files.size());
  std::vector<std::string> unknown;
  Attributes attributes;
  for (std::size_t i = 0; i < weights.files.size(); ++i) {
    sdk::in_file(weights.files[i], [&] {
      Contents contents = flatten(job, read_torch_file(job, weights.files[i]),
                                  common::stem_of(weights.names[i]), catalog);
      attributes.add(contents.attributes);
      unknown.insert(unknown.end(), contents.unknown.begin(), contents.unknown.end());
      held[i] = std::move(contents.tensor_names);
    });
  }
  common::check_weight_map(job, weights, held);
  declare_unknown(catalog, unknown);
  sdk::Checkpoint checkpoint = weights.checkpoint();
  checkpoint.attributes = attributes.map();
  checkpoint.views = true;
  catalog.describe(checkpoint);
}

bool probe(const sdk::Job& /*job*/, const sdk::Input& input) {
  if (input.file) {
    return looks_like_torch_file(input.file) || common::is_weight_index(input.file, naming());
  }
  // Files of every kind are called *.bin.
  return std::ranges::any_of(
      common::weight_sets_in(input.folder, "", naming()), [&](const common::WeightSet& set) {
        return !set.index.empty() || looks_like_torch_file(input.folder.open(set.files.at(0)));
      });
}

void describe(sdk::Plugin& plugin) {
  std::vector<sdk::Option> options = common::weight_options();
  options.push_back(common::zip_option());
  plugin.add(sdk::Provider{.name = "pytorch",
                           .extensions = {".pt", ".pth", ".bin", ".ckpt", ".bin.index.json"},
                           .markers = {"*pytorch_model*.bin", "*.bin.index*.json"},
                           .magics = {{common::zip_magic},
                                      {plain_magic, plain_magic_offsets[0]},
                                      {plain_magic, plain_magic_offsets[1]}},
                           .options = options,
                           .probe = probe,
                           .open = open});
}

}  // namespace
}  // namespace zt::pytorch

ZT_PLUGIN("pytorch", ZT_VERSION, zt::pytorch::describe)
