// The names of experts' tensors.
#include "common/runtime/experts.hpp"

#include "common/runtime/names.hpp"
#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

using common::ExpertName;
using common::take;
using common::take_number;
using Form = ExpertName::Form;

constexpr common::RoleName expert_roles[] = {
    {"gate_proj", "gate"}, {"up_proj", "up"}, {"down_proj", "down"},      {"w1", "gate"},
    {"w3", "up"},          {"w2", "down"},    {"gate_up_proj", "gate_up"}};

constexpr std::string_view routers[] = {"gate.weight",
                                        "router.weight",
                                        "gate",
                                        "router",
                                        "router.classifier.weight",
                                        "gate.wg.weight",
                                        "gate.qweight",
                                        "router.layer.weight",
                                        "router.proj.weight",
                                        "router.gate.weight"};

std::optional<std::uint64_t> first_number(std::string_view block) {
  for (; !block.empty(); block.remove_prefix(block.find('.') + 1)) {
    if (const auto number = take_number(block)) {
      return number;
    }
  }
  return std::nullopt;
}

// BLOCK.experts.E.ROLE.weight, or BLOCK.experts.ROLE for a stack
std::optional<ExpertName> parse_expert_name(std::string_view name) {
  constexpr std::string_view segment = "experts.";
  const std::size_t dot = name.find(".experts.");
  if (dot == std::string_view::npos && !name.starts_with(segment)) {
    return std::nullopt;
  }
  const std::size_t start = dot == std::string_view::npos ? 0 : dot + 1;
  const std::size_t end = start + segment.size() - 1;
  ExpertName parsed{
      .block = name.substr(0, start), .before = name.substr(0, end), .after = name.substr(end)};
  parsed.layer = first_number(parsed.block).value_or(0);
  std::string_view rest = name.substr(end + 1);
  take(rest, "expert_");
  if (const auto expert = take_number(rest)) {
    parsed.form = Form::Dotted;
    parsed.expert = *expert;
    take(rest, ".");
  }
  parsed.role = common::take_role(rest, expert_roles);
  parsed.weight = common::is_weight_ending(rest);
  // Under another name, the outermost dimension may not be the experts'.
  if (parsed.form == Form::Stacked && parsed.role.empty()) {
    return std::nullopt;
  }
  return parsed;
}

}  // namespace

sdk::Value experts(const sdk::Job& /*job*/, const sdk::Source& source) {
  return common::list_experts(source, parse_expert_name, routers);
}

}  // namespace zt::transformers
