#include "safetensors/file_plan.hpp"

#include "common/loader_names.hpp"
#include "common/weight_names.hpp"
#include "safetensors/format.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::safetensors {
namespace {

using sdk::Value;

// What the source would be called as one file. Loaders go by the index's name, whatever the
// shards'.
std::string whole_name(const sdk::Model& model, std::string_view usual = default_name) {
  const std::string index = sdk::text_or(model.origin[hint::index][hint::name], "");
  if (const auto stem = common::index_stem(index, extension)) {
    return sdk::concat(*stem, extension);
  }
  std::string name = sdk::text_or(model.origin[hint::files].item(0)[hint::name], usual);
  const std::optional<common::ShardName> shard = common::ShardName::parse(name);
  if (model.origin[hint::files].size() > 1 && !shard) {
    return std::string(default_name);
  }
  return shard ? shard->head + shard->tail : name;
}

// Transformers puts a variant last: "model.fp16.safetensors" has
// "model.safetensors.index.fp16.json".
std::string index_name(const sdk::Model& model, const sdk::Output& output, std::string_view whole) {
  const std::string usual = sdk::concat(whole, index_suffix);
  return output.name().empty() ? sdk::text_or(model.origin[hint::index][hint::name], usual) : usual;
}

FilePlan fresh_plan(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  const std::string whole =
      output.name().empty() ? whole_name(model, common::loader_file_name(job, model, default_name))
                            : std::string(output.name());
  const Value files = model.origin[hint::files];
  FilePlan plan{.cuts = common::cut_by_size(model.tensors, output.max_shard_size())};
  plan.names = common::shard_names(whole, plan.cuts.size());
  plan.hints.resize(plan.cuts.size());
  if (plan.cuts.size() > 1) {
    plan.index = index_name(model, output, whole);
  } else if (files.size() <= 1) {
    plan.hints.front() = files.item(0);
    plan.restored = true;
  }
  return plan;
}

// A shard that has lost all its tensors is dropped, and the rest are numbered anew.
FilePlan restored_plan(const sdk::Model& model, const sdk::Output& output) {
  const Value files = model.origin[hint::files];
  common::Cuts cuts = common::cut_by_hints(
      model.tensors, files.size(), [](const sdk::Tensor& tensor) { return tensor.origin.item(0); });
  FilePlan plan{.restored = true};
  for (std::size_t i = 0; i < cuts.size(); ++i) {
    if (!cuts[i].empty() || (model.tensors.empty() && i == 0)) {
      plan.names.push_back(sdk::text_or(files.item(i)[hint::name], default_name));
      plan.cuts.push_back(std::move(cuts[i]));
      plan.hints.push_back(files.item(i));
    }
  }
  const std::string whole = whole_name(model);
  const bool complete = plan.names.size() == files.size();
  if (!complete) {
    plan.names = common::shard_names(whole, plan.names.size());
  }
  if (model.origin[hint::index].is_map() && (complete || plan.names.size() > 1)) {
    plan.index = index_name(model, output, whole);
  }
  return plan;
}

}  // namespace

FilePlan plan_files(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  const bool restore = output.name().empty() && output.max_shard_size() == 0 &&
                       model.origin[hint::files].size() != 0;
  return restore ? restored_plan(model, output) : fresh_plan(job, model, output);
}

}  // namespace zt::safetensors
