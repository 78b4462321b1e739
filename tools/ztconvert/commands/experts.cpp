#include "commands/commands.hpp"
#include "zt/analysis.hpp"

namespace zt::cli {
namespace {

Value describe(const ExpertLayer& layer) {
  return Value::map({{"layer", Value::integer(layer.layer)},
                     {"block", layer.block},
                     {"experts", Value::integer(layer.experts)},
                     {"stacked", Value::boolean(layer.stacked)},
                     {"router", text_or_null(layer.router)},
                     {"tensors", array_of(layer.tensors, std::identity())}});
}

std::string listing(const std::vector<ExpertLayer>& layers) {
  if (layers.empty()) {
    return "The model has no experts.\n";
  }
  Table table(">><<");
  table.add({"Layer", "Experts", "Stored", "Router"});
  for (const ExpertLayer& layer : layers) {
    table.add({std::to_string(layer.layer), std::to_string(layer.experts),
               layer.stacked ? "stacked" : "per expert", printable(layer.router)});
  }
  return table.text();
}

Status list_experts(const Request& request) {
  for (const Flag& flag : request.arguments.flags) {
    if ((flag.syntax->group & Writing) != 0) {
      misuse("{} needs an OUTPUT", flag.syntax->name);
    }
  }
  const std::vector<ExpertLayer> layers = expert_layers(request.open(request.operands[0]));
  if (request.json) {
    request.console.print_json(Value::map({{"layers", array_of(layers, describe)}}));
  } else {
    request.console.print(listing(layers));
  }
  return Status::Success;
}

}  // namespace

Status run_experts(const Request& request) {
  const auto layer = request.number("--layer");
  const auto expert = request.number("--expert");
  const bool has_output = request.operands.size() == 2;
  if (!layer && !expert && !has_output) {
    return list_experts(request);
  }
  if (!layer || !expert || !has_output) {
    misuse("extracting an expert needs all of --layer N, --expert N and OUTPUT");
  }
  return write_output(request,
                      extract_expert(request.open(request.operands[0]), *layer, *expert).source);
}

}  // namespace zt::cli
