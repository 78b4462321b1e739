#include "transform/numeric.hpp"

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "source/state.hpp"
#include "compute/cast.hpp"
#include "transform/file_names.hpp"
#include "transform/file_type.hpp"
#include "transform/model_config.hpp"
#include "transform/retyping.hpp"
#include "profiles/rules.hpp"

namespace zt {
namespace {

void warn_if_unchanged(const Retyping& model, std::size_t changes, std::string_view request) {
  if (model.changes() == changes) {
    warn(model.context(), fmt::format("{}: {} has nothing to do: no tensor changes its type",
                                      model.catalog().path, request));
  }
}

// Gives the tensors that `wanted` picks another float type. An unreadable one is left for whoever
// needs its bytes to refuse.
template <class Wanted>
void make_floats(Retyping& model, std::string_view flag, std::string_view name,
                 const Wanted& wanted) {
  if (name.empty()) {
    return;
  }
  const ElementType type = choose_float_type(model.context(), name);
  const std::size_t changes = model.changes();
  bool any = false;
  for (std::size_t i = 0; i < model.catalog().tensors.size(); ++i) {
    const TensorInfo& tensor = model.catalog().tensors[i];
    if (tensor.unreadable.empty() && wanted(tensor)) {
      in_tensor(std::string(tensor.name), [&] { model.make_floats(i, type); });
      any = true;
    }
  }
  if (any) {
    set_config_dtype(model.context(), model.catalog(), type);
  }
  warn_if_unchanged(model, changes, fmt::format("{} {}", flag, name));
}

bool can_cast(const Context& context, const TensorInfo& tensor) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  if (tensor.layout == "dense" && !interprets(vocabulary, tensor)) {
    warn(context, fmt::format("tensor '{}' is not cast, since its type {} is unknown", tensor.name,
                              tensor.parts.at(0).type));
  }
  return float_part(vocabulary, tensor) != nullptr;
}

// Empty if no type is to change.
std::string_view first_flag(const Transforms& transforms) {
  if (!transforms.dequantize.empty()) {
    return "--dequantize";
  }
  if (!transforms.cast.empty()) {
    return "--cast";
  }
  return transforms.quantize.empty() ? "" : "--quantize";
}

}  // namespace

void check_types_can_change(const Source& source, const Transforms& transforms) {
  if (const std::string_view flag = first_flag(transforms); !flag.empty()) {
    refuse_detached_scales(source.context(), source.catalog(), flag);
  }
}

Source change_types(const Source& source, const Transforms& transforms) {
  if (first_flag(transforms).empty()) {
    return source;
  }
  const Context& context = source.context();
  Retyping model(source);
  make_floats(model, "--dequantize", transforms.dequantize, [&](const TensorInfo& tensor) {
    return is_quantized(vocabulary_of(context), tensor);
  });
  make_floats(model, "--cast", transforms.cast,
              [&](const TensorInfo& tensor) { return can_cast(context, tensor); });
  const std::size_t changes = model.changes();
  const auto recipe = apply_quantize_rules(model, transforms.quantize);
  if (!transforms.quantize.empty()) {
    warn_if_unchanged(model, changes, "--quantize");
  }
  update_file_type(model.catalog(), source.catalog().tensors,
                   recipe ? std::optional(recipe->file_type) : std::nullopt);
  if (const std::string_view type = main_type(model.catalog().tensors);
      recipe || type != main_type(source.catalog().tensors)) {
    retype_file_names(vocabulary_of(context), model.catalog(), recipe ? recipe->name : type);
  }
  return SourceState::derive(source, std::move(model.catalog()));
}

void check_type_names(const Context& context, const Transforms& transforms) {
  if (!transforms.dequantize.empty()) {
    const std::optional<DType> dtype = parse_dtype(to_lower(transforms.dequantize));
    if (dtype != DType::F32 && dtype != DType::F16 && dtype != DType::BF16) {
      misuse("--dequantize takes f32, f16 or bf16, not '{}'; add --cast for another type",
             transforms.dequantize);
    }
  }
  if (!transforms.cast.empty()) {
    choose_float_type(context, transforms.cast);
  }
  for (const QuantizeRule& rule : transforms.quantize) {
    check_quantize_rule(context, rule);
  }
}

}  // namespace zt
