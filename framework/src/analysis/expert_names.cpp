#include "analysis/expert_names.hpp"

#include <algorithm>
#include <charconv>

namespace zt {
namespace {

using Form = ExpertName::Form;

struct RoleName {
  std::string_view name;
  ExpertRole role;
};

// A name comes before any that it starts with.
constexpr RoleName gguf_roles[] = {{"ffn_gate_up", ExpertRole::GateAndUp},
                                   {"ffn_gate", ExpertRole::Gate},
                                   {"ffn_up", ExpertRole::Up},
                                   {"ffn_down", ExpertRole::Down}};
constexpr RoleName transformers_roles[] = {{"gate_proj", ExpertRole::Gate},
                                           {"up_proj", ExpertRole::Up},
                                           {"down_proj", ExpertRole::Down},
                                           {"w1", ExpertRole::Gate},
                                           {"w3", ExpertRole::Up},
                                           {"w2", ExpertRole::Down},
                                           {"gate_up_proj", ExpertRole::GateAndUp}};

// What follows the role in the name of the weight itself, or of its quantized codes.
constexpr std::string_view weight_endings[] = {"", ".weight", ".qweight", ".weight_packed",
                                               "_blocks"};
constexpr std::string_view routers[] = {"ffn_gate_inp.weight",
                                        "gate.weight",
                                        "router.weight",
                                        "gate",
                                        "router",
                                        "router.classifier.weight",
                                        "gate.wg.weight",
                                        "gate.qweight",
                                        "router.layer.weight",
                                        "router.proj.weight",
                                        "router.gate.weight"};

// These remove what they match from the start of `rest`.
bool take(std::string_view& rest, std::string_view word) {
  const bool found = rest.starts_with(word);
  if (found) {
    rest.remove_prefix(word.size());
  }
  return found;
}

// The number must end its segment.
std::optional<std::uint64_t> take_number(std::string_view& rest) {
  const std::string_view segment = rest.substr(0, rest.find('.'));
  const char* const end = segment.data() + segment.size();
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(segment.data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    return std::nullopt;
  }
  rest.remove_prefix(segment.size());
  return number;
}

ExpertRole take_role(std::string_view& rest, std::span<const RoleName> roles) {
  for (const auto& [name, role] : roles) {
    if (take(rest, name)) {
      return role;
    }
  }
  return ExpertRole::Other;
}

bool is_weight(std::string_view ending) { return std::ranges::count(weight_endings, ending) > 0; }

std::optional<std::uint64_t> first_number(std::string_view block) {
  for (; !block.empty(); block.remove_prefix(block.find('.') + 1)) {
    if (const auto number = take_number(block)) {
      return number;
    }
  }
  return std::nullopt;
}

// blk.B.ffn_ROLE_exps.weight, blk.B.ffn_ROLE.E.weight or blk.B.ffn_ROLE_E.weight
std::optional<ExpertName> parse_gguf(std::string_view name) {
  std::string_view rest = name;
  const auto taken = [&] { return name.substr(0, name.size() - rest.size()); };
  const auto layer = take(rest, "blk.") ? take_number(rest) : std::nullopt;
  if (!layer || !take(rest, ".")) {
    return std::nullopt;
  }
  ExpertName parsed{.block = taken(), .layer = *layer};
  parsed.role = take_role(rest, gguf_roles);
  parsed.before = taken();
  if (parsed.role == ExpertRole::Other) {
    return std::nullopt;
  }
  if (!take(rest, "_exps")) {
    parsed.form = rest.starts_with('.') ? Form::Dotted : Form::Suffixed;
    const auto expert = take(rest, ".") || take(rest, "_") ? take_number(rest) : std::nullopt;
    if (!expert) {
      return std::nullopt;
    }
    parsed.expert = *expert;
  }
  parsed.after = rest;
  parsed.weight = is_weight(rest);
  return parsed;
}

// BLOCK.experts.E.ROLE.weight, or BLOCK.experts.ROLE for a stack
std::optional<ExpertName> parse_transformers(std::string_view name) {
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
  parsed.role = take_role(rest, transformers_roles);
  parsed.weight = is_weight(rest);
  // Under another name, the outermost dimension may not be the experts'.
  if (parsed.form == Form::Stacked && parsed.role == ExpertRole::Other) {
    return std::nullopt;
  }
  return parsed;
}

}  // namespace

std::optional<ExpertName> parse_expert_name(std::string_view name) {
  const auto parsed = parse_gguf(name);
  return parsed ? parsed : parse_transformers(name);
}

std::span<const std::string_view> router_names() { return routers; }

}  // namespace zt
