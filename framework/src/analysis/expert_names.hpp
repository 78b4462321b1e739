// What a tensor's name says of its place in a mixture of experts.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace zt {

enum class ExpertRole : std::uint8_t { Gate, Up, Down, GateAndUp, Other };

// The views are into the name.
struct ExpertName {
  // In order of preference, for a layer that has one role in several forms.
  enum class Form : std::uint8_t { Stacked, Dotted, Suffixed };

  std::string_view block{};  // "blk.3." or "model.layers.3.mlp."
  std::uint64_t layer = 0;
  Form form = Form::Stacked;
  std::uint64_t expert = 0;  // unless it is stacked
  ExpertRole role = ExpertRole::Other;
  bool weight = false;  // rather than a bias or a scale

  // A stack's slice is named with these around ".N".
  std::string_view before{};
  std::string_view after{};
};

// Nothing for a tensor that is no expert's. Shared experts are none.
std::optional<ExpertName> parse_expert_name(std::string_view name);

// What may follow a block in its router's name, the likeliest first.
std::span<const std::string_view> router_names();

}  // namespace zt
