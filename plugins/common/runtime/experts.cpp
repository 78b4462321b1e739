#include "common/runtime/experts.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace zt::common {
namespace {

using sdk::Value;

constexpr std::string_view weight_endings[] = {"", ".weight", ".qweight", ".weight_packed",
                                               "_blocks"};

struct Member {
  sdk::TensorHandle tensor;
  ExpertName name{};

  bool stacked() const { return name.form == ExpertName::Form::Stacked; }
};

using Members = std::vector<Member>;

void keep_preferred_forms(Members& members) {
  std::map<std::string_view, ExpertName::Form> preferred;
  for (const Member& member : members) {
    auto& form = preferred.try_emplace(member.name.role, member.name.form).first->second;
    form = std::min(form, member.name.form);
  }
  std::erase_if(members, [&](const Member& m) { return m.name.form != preferred[m.name.role]; });
}

// How many experts the layer's stacked weights hold; nothing if it has none.
std::optional<std::uint64_t> stack_depth(const Members& members) {
  const sdk::Tensor* first = nullptr;
  for (const Member& member : members) {
    if (!member.stacked() || !member.name.weight) {
      continue;
    }
    const sdk::Tensor& stack = *member.tensor;
    if (stack.shape.size() < 3) {
      sdk::fail(ZT_ERROR_MALFORMED, "'", stack.name,
                "' is named as a stack of experts' matrices, but has rank ", stack.shape.size());
    }
    if (first == nullptr) {
      first = &stack;
    }
    if (stack.shape[0] != first->shape[0]) {
      sdk::fail(ZT_ERROR_MALFORMED, "'", first->name, "' stacks ", first->shape[0],
                " experts, but '", stack.name, "' stacks ", stack.shape[0]);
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

Value find_router(const sdk::Source& source, std::string_view block,
                  std::span<const std::string_view> routers) {
  for (const std::string_view ending : routers) {
    if (const sdk::TensorHandle router = source.find(sdk::concat(block, ending))) {
      return Value::text(router->name);
    }
  }
  return {};
}

Value describe(const Member& member) {
  const ExpertName& name = member.name;
  return sdk::hint_map(
      {{"name", Value::text(member.tensor->name)},
       {"role", name.weight && !name.role.empty() ? Value::text(name.role) : Value()},
       {"expert", member.stacked() ? Value() : Value::integer(name.expert)},
       {"before", member.stacked() ? Value::text(name.before) : Value()},
       {"after", member.stacked() ? Value::text(name.after) : Value()}});
}

}  // namespace

bool take(std::string_view& text, std::string_view word) {
  const bool found = text.starts_with(word);
  if (found) {
    text.remove_prefix(word.size());
  }
  return found;
}

std::string_view take_role(std::string_view& text, std::span<const RoleName> roles) {
  for (const auto& [name, role] : roles) {
    if (take(text, name)) {
      return role;
    }
  }
  return {};
}

bool is_weight_ending(std::string_view ending) {
  return std::ranges::count(weight_endings, ending) > 0;
}

Value list_experts(const sdk::Source& source,
                   std::optional<ExpertName> (*parse)(std::string_view name),
                   std::span<const std::string_view> routers) {
  std::map<std::pair<std::uint64_t, std::string>, Members> layers;  // by number and block
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    if (const auto name = parse(tensor->name)) {
      layers[{name->layer, std::string(name->block)}].push_back({tensor, *name});
    }
  }
  std::vector<Value> found;
  for (auto& [key, members] : layers) {
    keep_preferred_forms(members);
    std::ranges::sort(members, {},
                      [](const Member& member) { return std::string_view(member.tensor->name); });
    std::vector<Value> tensors(members.size());
    std::ranges::transform(members, tensors.begin(), describe);
    found.push_back(sdk::hint_map({{"layer", Value::integer(key.first)},
                                   {"block", Value::text(key.second)},
                                   {"experts", Value::integer(count_experts(members))},
                                   {"router", find_router(source, key.second, routers)},
                                   {"tensors", Value::array(tensors)}}));
  }
  return Value::array(found);
}

}  // namespace zt::common
