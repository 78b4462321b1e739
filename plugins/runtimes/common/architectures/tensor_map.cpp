#include "runtimes/common/architectures/tensor_map.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <set>

#include "common/runtime/names.hpp"
#include "runtimes/common/architectures/exact_blocks.hpp"

namespace zt::architectures {
namespace {

using Names = std::vector<std::string>;

constexpr std::uint64_t most_experts = 512;  // as in llama.cpp
constexpr std::uint64_t most_drafts = 64;

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

const Names& inputs_of(const Model& model, const Mapping& mapping) {
  return model.is_gguf() ? mapping.gguf : mapping.transformers;
}
const Names& outputs_of(const Model& model, const Mapping& mapping) {
  return model.is_gguf() ? mapping.transformers : mapping.gguf;
}

Names names_of(std::string_view patterns, Position at, std::uint64_t experts, bool is_bias) {
  Names names;
  while (!patterns.empty()) {
    std::string pattern(common::take_word(patterns, ' '));
    if (is_bias) {
      pattern = pattern.substr(0, pattern.rfind('.')) + ".bias";
    }
    for (std::uint64_t expert = 0; expert < (has(pattern, "{expert}") ? experts : 1); ++expert) {
      names.push_back(
          absl::StrReplaceAll(pattern, {{"{layer}", std::to_string(at.layer.value_or(0))},
                                        {"{expert}", std::to_string(expert)}}));
    }
  }
  return names;
}

Mapping make_mapping(const Model& model, const Tensor& rule, Position at, bool is_bias) {
  const bool stacks = has(rule.transformers(), "{expert}");
  const std::uint64_t experts = stacks ? model.count("num_experts", at) : 1;
  if (experts == 0 || experts > most_experts) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the model has ", experts, " experts, and llama.cpp runs 1 to ",
              most_experts);
  }
  Names transformers = names_of(rule.transformers(), at, experts, is_bias);
  Shape shape = model.counts(rule.shape(), at);
  if (shape.empty() || transformers.empty() || sdk::element_count(shape).value_or(0) == 0) {
    sdk::fail(ZT_ERROR_MALFORMED, "the settings give '", rule.transformers(), "' the shape ",
              shape_text(shape));
  }
  const auto& all = rule.steps();
  if (is_bias) {
    const bool transposed = std::any_of(all.begin(), all.end(), std::mem_fn(&Step::has_transpose));
    shape = {transposed ? shape.back() : shape.front()};
  }
  Steps steps(std::vector(transformers.size(), shape));
  if (stacks) {
    steps.add_stacking(experts);
  }
  for (const Step& step : all) {
    if (!is_bias ||
        (step.axis() == 0 && (step.has_swap() || step.has_split() || step.has_concatenate()))) {
      sdk::in_tensor(transformers[0], [&] { steps.add(step, model, at); });
    }
  }
  Names gguf = names_of(rule.gguf(), at, 1, is_bias);
  if (gguf.size() != steps.outputs().size()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the rule for '", rule.transformers(), "' needs ",
              steps.outputs().size(), " GGUF names");
  }
  return {&rule, at, std::move(transformers), std::move(gguf), std::move(steps)};
}

bool applies(const Model& model, const Tensor& rule, Position at) {
  if (rule.has_variant()) {
    const Names inputs =
        names_of(model.is_gguf() ? rule.gguf() : rule.transformers(), at, 1, false);
    if (rule.variant() != model.side() || inputs.empty() || !model.find(inputs[0])) {
      return false;
    }
  }
  return model.holds(rule.when(), at);
}

void add_mappings(std::vector<Mapping>& mappings, const Model& model, const Tensor& rule,
                  Position at) {
  if (applies(model, rule, at)) {
    mappings.push_back(make_mapping(model, rule, at, false));
    if (!rule.bias().empty() && model.holds(rule.bias(), at)) {
      mappings.push_back(make_mapping(model, rule, at, true));
    }
  }
}

// The variants that were found take the place of the usual rules.
void drop_replaced(const Model& model, std::vector<Mapping>& mappings) {
  std::set<std::string> given;
  for (const Mapping& mapping : mappings) {
    if (mapping.rule->has_variant()) {
      given.insert(outputs_of(model, mapping).begin(), outputs_of(model, mapping).end());
    }
  }
  std::erase_if(mappings, [&](const Mapping& mapping) {
    return !mapping.rule->has_variant() && given.contains(outputs_of(model, mapping)[0]);
  });
}

// With {draft} as each of the layers that follow the model's own.
std::string globs_of(const Model& model,
                     const google::protobuf::RepeatedPtrField<std::string>& lists) {
  const bool has_drafts = model.find_setting("num_nextn_predict_layers") != nullptr;
  const std::uint64_t drafts =
      has_drafts ? std::min(model.count("num_nextn_predict_layers"), most_drafts) : 0;
  std::string globs;
  for (const std::string& list : lists) {
    for (std::uint64_t i = 0; i < (has(list, "{draft}") ? drafts : 1); ++i) {
      globs +=
          absl::StrReplaceAll(list, {{"{draft}", std::to_string(model.layer_count() + i)}}) + " ";
    }
  }
  return globs;
}

// AutoGPTQ saves a bias of zeros for each layer that has none.
bool is_idle_bias(const Model& model, const sdk::TensorHandle& tensor) {
  const auto is_lifted = [](const auto& entry) { return scaled::is_lifted(*entry.second); };
  if (!tensor->name.ends_with(".bias") || !is_plain_float(*tensor) ||
      !model.find(tensor->name.substr(0, tensor->name.rfind('.')) + ".weight") ||
      std::ranges::none_of(model.tensors(), is_lifted)) {
    return false;
  }
  bool is_zero = true;
  scaled::for_all_numbers(tensor->parts[0], [&](const std::vector<float>& numbers) {
    is_zero = is_zero && std::ranges::all_of(numbers, std::logical_not<>());
  });
  return is_zero;
}

void account_for_the_rest(const Model& model, const sdk::Edit& edit,
                          const std::set<const void*>& used,
                          std::span<const std::string_view> read_elsewhere) {
  const std::string drops = globs_of(model, model.family().drops());
  const std::string losses = globs_of(model, model.family().losses());
  Names lost;
  Names unknown;
  for (const auto& [name, tensor] : model.tensors()) {
    if (!used.contains(tensor.get()) && !common::any_glob_matches(drops, name) &&
        std::ranges::count(read_elsewhere, name) == 0 && !is_idle_bias(model, tensor)) {
      (common::any_glob_matches(losses, name) ? lost : unknown).push_back(tensor->name);
    }
  }
  if (!unknown.empty()) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "a ", model.family().model_types(0),
              " model with these settings has no tensor such as ", sdk::quoted_list(unknown, 5));
  }
  if (!lost.empty()) {
    edit.add_loss("tensors", sdk::concat(sdk::quoted_list(lost, 3), ", which ",
                                         model.is_gguf() ? "Transformers" : "llama.cpp",
                                         " has no place for in this model"));
  }
}

}  // namespace

std::vector<Mapping> mappings_of(const Model& model) {
  std::vector<Mapping> mappings;
  for (const Tensor& rule : model.family().tensors()) {
    model.job().check_cancelled();
    if (!has(rule.transformers(), "{layer}")) {
      add_mappings(mappings, model, rule, {});
      continue;
    }
    const std::uint64_t layers =
        rule.has_layers() ? check_layer_count(model.count(rule.layers())) : model.layer_count();
    for (std::uint64_t layer = 0; layer < layers; ++layer) {
      add_mappings(mappings, model, rule, {.layer = layer});
    }
  }
  drop_replaced(model, mappings);
  std::ranges::stable_sort(mappings, {}, [](const Mapping& mapping) { return mapping.at.layer; });
  return mappings;
}

void check_tensors(const Model& model, std::span<const Mapping> mappings) {
  for (const Mapping& mapping : mappings) {
    const Names& names = inputs_of(model, mapping);
    const auto& shapes = model.is_gguf() ? mapping.steps.outputs() : mapping.steps.inputs();
    for (std::size_t i = 0; i < names.size(); ++i) {
      const sdk::TensorHandle tensor = model.find(names[i]);
      if (!tensor) {
        sdk::fail(ZT_ERROR_MALFORMED, "the tensor '", names[i], "' is missing");
      }
      // To ggml, outer dimensions of one do not count.
      const bool padded = model.is_gguf() && tensor.elements() == shapes[i].back() &&
                          tensor.row_length() == shapes[i].back() &&
                          sdk::element_count(shapes[i]) == tensor.elements();
      if (tensor->shape != shapes[i] && !padded) {
        sdk::fail_tensor(tensor->name, ZT_ERROR_MALFORMED, "its shape is ",
                         shape_text(tensor->shape), ", but the model's settings give it ",
                         shape_text(shapes[i]));
      }
    }
  }
}

std::vector<sdk::TensorHandle> convert_tensors(const Model& model, const sdk::Edit& edit,
                                               std::span<const std::string_view> read_elsewhere) {
  const std::vector<Mapping> mappings = mappings_of(model);
  check_tensors(model, mappings);
  const Rearranger rearranger(model.job());
  std::set<const void*> used;
  std::vector<sdk::TensorHandle> results;
  Names widened;
  for (const Mapping& mapping : mappings) {
    model.job().check_cancelled();
    std::vector<sdk::TensorHandle> tensors;
    for (const std::string& name : inputs_of(model, mapping)) {
      used.insert(tensors.emplace_back(model.find(name)).get());
    }
    const Steps steps = model.is_gguf() ? mapping.steps.inverse() : mapping.steps;
    const bool lifted = !model.is_gguf() && std::ranges::any_of(tensors, [](const auto& tensor) {
      return scaled::is_lifted(*tensor);
    });
    tensors = sdk::in_tensor(tensors[0]->name, [&] {
      return steps.apply(rearranger, lifted ? exact_blocks(model.job(), tensors) : tensors);
    });
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const sdk::TensorHandle tensor =
          lifted && scaled::is_lifted(*tensors[i]) ? rearranger.map(tensors[i]) : tensors[i];
      results.push_back(
          sdk::make_view(outputs_of(model, mapping)[i], steps.outputs()[i], {{tensor}}));
      if (lifted && tensor->layout == "dense") {
        widened.push_back(results.back()->name);
      }
    }
  }
  scaled::warn_of_widening(model.job(), "llama.cpp", widened);
  account_for_the_rest(model, edit, used, read_elsewhere);
  return results;
}

}  // namespace zt::architectures
