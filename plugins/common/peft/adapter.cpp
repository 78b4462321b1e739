#include "common/peft/adapter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "common/peft/tensor_checks.hpp"

namespace zt::lora {
namespace {

// PEFT's two wrappers around the model.
constexpr std::string_view wrapper_prefix = "base_model.model.";

struct Suffix {
  std::string_view text;
  sdk::TensorHandle Update::* member;
  bool is_embedding = false;
};

constexpr std::array<Suffix, 7> update_suffixes = {{
    {".lora_A.weight", &Update::a},
    {".lora_B.weight", &Update::b},
    {".lora_B.bias", &Update::bias},
    {".lora_embedding_A", &Update::a, true},
    {".lora_embedding_B", &Update::b, true},
    {".lora_magnitude_vector", &Update::magnitude},
    {".lora_magnitude_vector.weight", &Update::magnitude},
}};

[[noreturn]] void refuse_unused(const sdk::TensorHandle& tensor, std::string_view reason) {
  sdk::fail_tensor(tensor->name, ZT_ERROR_UNSUPPORTED,
                   "the merge has no use for this tensor of the adapter: ", reason);
}

// "a.c" of "a.b.c" and "b".
std::string without_component(std::string name, std::string_view component) {
  const std::size_t at = name.find(sdk::concat(".", component, "."));
  return at == std::string::npos ? name : name.erase(at, component.size() + 1);
}

// PEFT saves some tensors of a module in modules_to_save twice more, and loads neither of those.
bool is_duplicate(const sdk::Source& source, const std::string& name) {
  return std::ranges::any_of(std::array{"original_module", "modules_to_save"}, [&](auto wrapper) {
    const std::string plain = without_component(name, wrapper);
    return plain != name && source.find(plain);
  });
}

SavedTensor saved_tensor(const AdapterConfig& config, const std::string& name,
                         const sdk::TensorHandle& tensor) {
  if (name.find(".lora_") != std::string::npos) {
    refuse_unused(tensor, "its name is none of LoRA's or DoRA's");
  }
  const bool is_copy = std::ranges::any_of(config.modules_to_save, [&](const std::string& module) {
    return ("." + name).find("." + module + ".") != std::string::npos;
  });
  return {without_component(name, "base_layer"), tensor, is_copy};
}

void check_optional(const Update& update, const sdk::TensorHandle& tensor, bool wanted,
                    std::string_view key, std::string_view suffix) {
  if (tensor && !wanted) {
    refuse_unused(tensor, sdk::concat(key, " is not set"));
  }
  if (!tensor && wanted) {
    sdk::fail(ZT_ERROR_MALFORMED, key, " is set, but '", update.module, "' has no ", suffix);
  }
}

void check_complete(const AdapterConfig& config, const Update& update) {
  if (!update.a || !update.b) {
    sdk::fail(ZT_ERROR_MALFORMED, "'", update.module, "' has no ",
              update.is_embedding ? "lora_embedding_" : "lora_", update.a ? "B" : "A");
  }
  check_optional(update, update.magnitude, config.use_dora, "use_dora", "lora_magnitude_vector");
  check_optional(update, update.bias, config.lora_bias, "lora_bias", "lora_B.bias");
}

float scaling_of(const AdapterConfig& config, const Update& update, double scale) {
  const double rank = config.ranks.of(update.module);
  const Shape& shape = update.a->shape;
  if (shape.size() < 2 || shape[0] == 0 || static_cast<double>(shape[0]) != rank) {
    sdk::fail_tensor(update.a->name, ZT_ERROR_MALFORMED, "its shape ", shape_text(shape),
                     " does not have the rank that r and rank_pattern give it");
  }
  const double alpha = config.alphas.of(update.module);
  const auto scaling =
      static_cast<float>(scale * alpha / (config.use_rslora ? std::sqrt(rank) : rank));
  if (!std::isfinite(scaling)) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "the scale times the lora_alpha of '", update.module,
              "' is no finite f32");
  }
  return scaling;
}

}  // namespace

Adapter read_adapter(const sdk::Job& job, const sdk::Source& source, double scale) {
  Adapter adapter{.config = read_adapter_config(job, source)};
  std::map<std::string, Update> updates;
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    const std::string name =
        tensor->name.substr(tensor->name.starts_with(wrapper_prefix) ? wrapper_prefix.size() : 0);
    const auto* suffix = std::ranges::find_if(
        update_suffixes, [&](const Suffix& candidate) { return name.ends_with(candidate.text); });
    if (suffix != update_suffixes.end()) {
      Update& update = updates[name.substr(0, name.size() - suffix->text.size())];
      if (const sdk::TensorHandle& earlier = update.*suffix->member) {
        refuse_unused(tensor, sdk::concat("'", earlier->name, "' has the same job"));
      }
      update.*suffix->member = tensor;
      update.is_embedding |= suffix->is_embedding;
    } else if (!is_duplicate(source, tensor->name)) {
      adapter.saved.push_back(saved_tensor(adapter.config, name, tensor));
    }
  }
  if (updates.empty()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "the adapter is empty: it has no lora_A and lora_B tensors");
  }
  for (auto& [module, update] : updates) {
    job.check_cancelled();
    update.module = module;
    check_complete(adapter.config, update);
    update.scaling = scaling_of(adapter.config, update, scale);
    adapter.updates.push_back(std::move(update));
  }
  return adapter;
}

}  // namespace zt::lora
