#include "transforms/lora/base_model.hpp"

#include <algorithm>
#include <set>

namespace zt::lora {
namespace {

// "a." of "a.b.c", and nothing of "c".
std::string first_component(const std::string& name) {
  const std::size_t dot = name.find('.');
  return dot == std::string::npos ? "" : name.substr(0, dot + 1);
}

// "a." of "a.b.weight".
std::string_view grandparent_prefix(std::string_view name) {
  const std::string_view parent = parent_prefix(name);
  return parent_prefix(parent.substr(0, parent.size() - 1));
}

}  // namespace

BaseModel::BaseModel(const sdk::Source& source, const Adapter& adapter) {
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    tensors_.emplace(tensor->name, tensor);
  }
  for (const auto& [name, weight] : tensors_) {
    if (name.ends_with(".weight") && weight->shape.size() == 2 &&
        weight->shape[0] != weight->shape[1]) {
      if (const sdk::TensorHandle bias = bias_of(name)) {
        children_are_transposed_.emplace(grandparent_prefix(name),
                                         bias.elements() == weight->shape[1]);
      }
    }
  }
  prefix_change_ = choose_prefix_change(adapter);
}

sdk::TensorHandle BaseModel::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? sdk::TensorHandle() : found->second;
}

sdk::TensorHandle BaseModel::require(const std::string& name) const {
  if (sdk::TensorHandle tensor = find(name)) {
    return tensor;
  }
  sdk::fail(ZT_ERROR_INVALID_INPUT, "the adapter changes '", name,
            "', which the model lacks; is it the adapter of another model, or of one with "
            "another head?");
}

std::string BaseModel::name_of(const std::string& adapter_name) const {
  const std::string name = prefix_change_.apply(adapter_name);
  return tensors_.contains(name) ? name : adapter_name;
}

bool BaseModel::is_transposed(const std::string& weight, bool fan_in_fan_out) const {
  if (!bias_of(weight)) {  // a Conv1D always has one
    return false;
  }
  const auto siblings = children_are_transposed_.find(grandparent_prefix(weight));
  return siblings == children_are_transposed_.end() ? fan_in_fan_out : siblings->second;
}

std::string BaseModel::PrefixChange::apply(const std::string& name) const {
  return name.starts_with(removed) ? added + name.substr(removed.size()) : name;
}

// The one change for all names that finds the most weights. No change wins a draw.
BaseModel::PrefixChange BaseModel::choose_prefix_change(const Adapter& adapter) const {
  const auto count_found = [&](const PrefixChange& change) {
    return std::ranges::count_if(adapter.updates, [&](const Update& update) {
      return tensors_.contains(change.apply(update.module + ".weight"));
    });
  };
  const auto unchanged = count_found({});
  if (unchanged == std::ssize(adapter.updates)) {
    return {};
  }
  std::set<std::pair<std::string, std::string>> candidates;
  for (const Update& update : adapter.updates) {
    candidates.emplace(first_component(update.module), "");
  }
  for (const auto& [name, tensor] : tensors_) {
    candidates.emplace("", first_component(name));
  }
  std::multimap<std::ptrdiff_t, PrefixChange, std::greater<>> ranked;
  for (const auto& [removed, added] : candidates) {
    ranked.emplace(count_found({removed, added}), PrefixChange{removed, added});
  }
  const auto& [most, best] = *ranked.begin();
  if (most <= unchanged) {
    return {};
  }
  if (ranked.count(most) > 1) {
    const std::string& module = adapter.updates.front().module;
    sdk::fail(ZT_ERROR_INVALID_INPUT, "the adapter's '", module, "' could be the model's '",
              best.apply(module), "' or '", std::next(ranked.begin())->second.apply(module),
              "'; is it the adapter of another model?");
  }
  return best;
}

sdk::TensorHandle BaseModel::bias_of(const std::string& weight) const {
  return find(sdk::concat(parent_prefix(weight), "bias"));
}

}  // namespace zt::lora
