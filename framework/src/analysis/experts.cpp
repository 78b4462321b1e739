#include <algorithm>
#include <map>
#include <set>

#include "analysis/expert_names.hpp"
#include "analysis/slice.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "source/state.hpp"
#include "zt/analysis.hpp"

namespace zt {
namespace {

struct Member {
  const TensorInfo* tensor = nullptr;
  ExpertName name{};

  bool stacked() const { return name.form == ExpertName::Form::Stacked; }
};

using Members = std::vector<Member>;
// By layer and block.
using Layers = std::map<std::pair<std::uint64_t, std::string_view>, Members>;

void keep_preferred_forms(Members& members) {
  std::map<ExpertRole, ExpertName::Form> preferred;
  for (const Member& member : members) {
    auto& form = preferred.try_emplace(member.name.role, member.name.form).first->second;
    form = std::min(form, member.name.form);
  }
  std::erase_if(members, [&](const Member& m) { return m.name.form != preferred[m.name.role]; });
}

Layers find_layers(const Source& source) {
  Layers layers;
  for (const TensorInfo* tensor : SourceState::of(source).by_name) {
    if (const auto name = parse_expert_name(tensor->name)) {
      layers[{name->layer, name->block}].push_back({tensor, *name});
    }
  }
  for (auto& layer : layers) {
    keep_preferred_forms(layer.second);
  }
  return layers;
}

// How many experts the layer's stacked weights hold; nothing if it has none.
std::optional<std::uint64_t> stack_depth(const Members& members) {
  const TensorInfo* first = nullptr;
  for (const Member& member : members) {
    if (!member.stacked() || !member.name.weight) {
      continue;
    }
    const TensorInfo& stack = *member.tensor;
    if (stack.shape.size() < 3) {
      fail(ErrorKind::Malformed, "'{}' is named as a stack of experts' matrices, but has rank {}",
           stack.name, stack.shape.size());
    }
    if (first == nullptr) {
      first = &stack;
    }
    if (stack.shape[0] != first->shape[0]) {
      fail(ErrorKind::Malformed, "'{}' stacks {} experts, but '{}' stacks {}", first->name,
           first->shape[0], stack.name, stack.shape[0]);
    }
  }
  return first != nullptr ? std::optional(first->shape[0]) : std::nullopt;
}

std::uint64_t count_experts(const Members& members) {
  std::set<std::uint64_t> apart;
  for (const Member& member : members) {
    if (!member.stacked()) {
      apart.insert(member.name.expert);
    }
  }
  return stack_depth(members).value_or(apart.size());
}

std::string find_router(const Source& source, const std::string& block) {
  for (const std::string_view ending : router_names()) {
    if (const auto router = source.find(block + std::string(ending))) {
      return router->name();
    }
  }
  return {};
}

const Members& members_of(const Layers& layers, std::uint64_t layer) {
  const Members* found = nullptr;
  std::vector<std::string> numbers;
  for (const auto& [key, members] : layers) {
    numbers.push_back(std::to_string(key.first));
    if (key.first != layer) {
      continue;
    }
    if (found != nullptr) {
      fail(ErrorKind::InvalidInput,
           "both '{}' and '{}' are a layer {}; choose with --include '{}*'",
           found->front().name.block, key.second, layer, key.second);
    }
    found = &members;
  }
  if (found == nullptr) {
    fail(ErrorKind::NotFound, "layer {} has no experts; {}", layer,
         layers.empty() ? "nor has any other" : "those that have are " + join(numbers, 8));
  }
  return *found;
}

// A scale that is not stacked like the weights is one for all the experts.
TensorInfo share_of(const Source& source, const Member& member, std::uint64_t expert,
                    std::uint64_t depth) {
  const TensorInfo& tensor = *member.tensor;
  if (!member.stacked() || tensor.shape.empty() || tensor.shape[0] != depth) {
    return tensor;
  }
  TensorInfo slice =
      in_tensor(tensor.name, [&] { return slice_outermost(source, tensor, expert); });
  slice.name = fmt::format("{}.{}{}", member.name.before, expert, member.name.after);
  return slice;
}

Expert extract(const Source& source, std::uint64_t layer, std::uint64_t expert) {
  const Layers layers = find_layers(source);
  const Members& members = members_of(layers, layer);
  const std::uint64_t depth = stack_depth(members).value_or(0);
  Catalog catalog = source.catalog();
  catalog.tensors.clear();
  std::map<ExpertRole, std::string> weights;
  for (const Member& member : members) {
    if (member.stacked() ? expert >= depth : member.name.expert != expert) {
      continue;
    }
    catalog.tensors.push_back(share_of(source, member, expert, depth));
    if (member.name.weight) {
      weights[member.name.role] = catalog.tensors.back().name;
    }
  }
  if (catalog.tensors.empty()) {
    fail(ErrorKind::NotFound, "layer {} has no expert {}; it has {}, counted from 0", layer, expert,
         count_experts(members));
  }
  weights.try_emplace(ExpertRole::Gate, weights[ExpertRole::GateAndUp]);
  weights.try_emplace(ExpertRole::Up, weights[ExpertRole::GateAndUp]);
  return {SourceState::derive(source, std::move(catalog)), weights[ExpertRole::Gate],
          weights[ExpertRole::Up], weights[ExpertRole::Down]};
}

}  // namespace

std::vector<ExpertLayer> expert_layers(const Source& source) {
  std::vector<ExpertLayer> found;
  for (const auto& entry : find_layers(source)) {
    const Members& members = entry.second;
    ExpertLayer& layer = found.emplace_back();
    layer.layer = entry.first.first;
    layer.block = entry.first.second;
    layer.experts = in_file(source.catalog().path, [&] { return count_experts(members); });
    layer.stacked = std::ranges::any_of(members, &Member::stacked);
    layer.router = find_router(source, layer.block);
    for (const Member& member : members) {
      layer.tensors.push_back(member.tensor->name);
    }
  }
  return found;
}

Expert extract_expert(const Source& source, std::uint64_t layer, std::uint64_t expert) {
  return in_file(source.catalog().path, [&] { return extract(source, layer, expert); });
}

}  // namespace zt
