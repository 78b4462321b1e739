// What torch.save writes: one file, or shards with an index.
#include <algorithm>

#include "common/single_file.hpp"
#include "common/weight_index.hpp"
#include "common/zip.hpp"
#include "pytorch/pytorch.hpp"

namespace zt::pytorch {
namespace {

using sdk::Value;

common::WeightNaming naming() {
  return {{".bin", ".pt", ".pth", ".ckpt"},
          {"pytorch_model", "diffusion_pytorch_model", "adapter_model", "model_optim_rng"}};
}

Value::Entries side_attributes(const sdk::Job& job, const pickle::SavedFile& saved) {
  const auto member = saved.members.find(std::string(attributes_member));
  if (member == saved.members.end()) {
    return {};
  }
  job.check_limit(ZT_LIMIT_METADATA_BYTES, member->second.length, "the attributes");
  member->second.verify();
  const Value map = job.parse_json(member->second.text(0, UINT64_MAX), ZT_JSON_TAGGED);
  if (!map.is_map()) {
    sdk::fail(ZT_ERROR_MALFORMED, "its ", attributes_member, " is no JSON object");
  }
  return sdk::entries_of(map);
}

pickle::Contents read_file(const sdk::Job& job, const common::WeightFiles& weights,
                           std::size_t number, const sdk::Catalog& catalog) {
  const sdk::File& file = weights.files[number];
  const pickle::SavedFile saved = pickle::read_saved_file(job, {file, 0, file.length()});
  pickle::FlattenOptions options{.name = common::stem_of(weights.names[number])};
  options.add_tensor = [&](sdk::Tensor tensor) {
    tensor.origin = weights.files.size() > 1 ? Value::integer(number) : Value();
    catalog.add(tensor);
  };
  if (job.option("shards").as_text() == "one") {
    options.add_slice = [&](sdk::Tensor slice, const pickle::Placement&) {
      options.add_tensor(std::move(slice));
    };
  }
  pickle::Contents contents = pickle::flatten(job, saved, options);
  std::ranges::move(side_attributes(job, saved), std::back_inserter(contents.attributes));
  return contents;
}

// The name of a file that the user named is no part of the model; one in a folder is.
Value origin_of(const sdk::Input& input, const common::WeightFiles& weights,
                const pickle::Contents& contents) {
  const bool has_names = weights.index || weights.names.size() > 1 ||
                         (!input.file && weights.names[0] != default_name);
  return sdk::hint_map(
      {{hint::files, has_names ? sdk::hint_names(weights.names) : Value()},
       {hint::index, weights.index ? Value::text(weights.index->name) : Value()},
       {hint::structure, contents.structure.empty() ? Value() : Value::array(contents.structure)}});
}

// What an index names is not missing if it only cannot be rebuilt.
std::vector<std::string> held_names(const pickle::Contents& contents) {
  std::vector<std::string> names = contents.tensor_names;
  names.insert(names.end(), contents.lost_names.begin(), contents.lost_names.end());
  return names;
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const std::string only_rank = check_parallel_layout(input);
  if (open_rank_files(job, input, catalog)) {
    return;
  }
  const common::WeightFiles weights =
      only_rank.empty() ? common::open_weight_files(job, input, naming())
                        : common::WeightFiles{{}, {only_rank}, {input.folder.open(only_rank)}};
  std::vector<std::vector<std::string>> held;
  pickle::Contents all;
  for (std::size_t i = 0; i < weights.files.size(); ++i) {
    const pickle::Contents contents =
        sdk::in_file(weights.files[i], [&] { return read_file(job, weights, i, catalog); });
    held.push_back(held_names(contents));
    all.append(job, contents);
  }
  common::check_weight_map(job, weights, held);
  if (weights.files.size() == 1 && only_rank.empty()) {
    declare_other_slices(input, weights.files[0], weights.names[0], catalog);
  }
  all.declare_losses(catalog);
  sdk::Checkpoint checkpoint = weights.checkpoint();
  checkpoint.attributes = all.attribute_map();
  checkpoint.views = true;
  checkpoint.origin = origin_of(input, weights, all);
  catalog.describe(checkpoint);
}

bool looks_like_torch_file(const sdk::Job& job, const sdk::File& file) {
  return pickle::is_zip_form(job, file) || pickle::starts_as_pickle({file, 0, file.length()});
}

bool probe(const sdk::Job& job, const sdk::Input& input) {
  if (input.file) {
    return !is_distcp_metadata(input.name) && (looks_like_torch_file(job, input.file) ||
                                               common::is_weight_index(input.file, naming()));
  }
  // Files of every kind are called *.bin.
  const auto is_ours = [&](const common::WeightSet& set) {
    return !set.index.empty() || looks_like_torch_file(job, input.folder.open(set.files.at(0)));
  };
  return std::ranges::any_of(common::current_weight_sets(job, input.folder, "", naming()),
                             is_ours) ||
         holds_parallel_run(input.folder);
}

}  // namespace

std::vector<std::string> names_in_folder(const sdk::Folder& folder, std::string_view name) {
  try {
    return folder.list(name);
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_UNSUPPORTED) {
      throw;
    }
    return {};
  }
}

sdk::Provider provider() {
  std::vector<sdk::Option> options = common::weight_options();
  options.push_back(common::zip_option());
  return {.name = "pytorch",
          .extensions = {".pt", ".pth", ".bin", ".ckpt", ".bin.index.json"},
          .markers = {"*pytorch_model*.bin", "*.bin.index*.json"},
          .magics = {{common::zip_magic},
                     {pickle::plain_magic, pickle::plain_magic_offsets[0]},
                     {pickle::plain_magic, pickle::plain_magic_offsets[1]}},
          .options = options,
          .probe = probe,
          .open = open,
          .secondary = true};
}

}  // namespace zt::pytorch
