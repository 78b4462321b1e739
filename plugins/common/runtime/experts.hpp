// Groups the tensors of a mixture of experts by layer, for zt_runtime.experts.
#pragma once

#include "zt/sdk/source.hpp"

namespace zt::common {

// What a tensor's name says of its place. The views are into the name, or of literals.
struct ExpertName {
  // In order of preference, for a layer that has one role in several forms.
  enum class Form : std::uint8_t { Stacked, Dotted, Suffixed };

  std::string_view block{};  // "blk.3." or "model.layers.3.mlp."
  std::uint64_t layer = 0;
  Form form = Form::Stacked;
  std::uint64_t expert = 0;  // unless it is stacked
  std::string_view role{};   // "gate", "up", "down", "gate_up", or none
  bool weight = false;       // rather than a bias or a scale

  // A stack's slice is named with these around ".N".
  std::string_view before{};
  std::string_view after{};
};

struct RoleName {
  std::string_view name;
  std::string_view role;
};

// Removes `word` from the start of `text`, if it is there.
bool take(std::string_view& text, std::string_view word);
// Removes the first of the names that `text` starts with, and gives its role.
std::string_view take_role(std::string_view& text, std::span<const RoleName> roles);
// Whether what follows the role names the weight itself, or its quantized codes.
bool is_weight_ending(std::string_view ending);

// `parse` gives nothing for a tensor that is no expert's. `routers` is what may follow a block in
// its router's name, the likeliest first.
sdk::Value list_experts(const sdk::Source& source,
                        std::optional<ExpertName> (*parse)(std::string_view name),
                        std::span<const std::string_view> routers);

}  // namespace zt::common
