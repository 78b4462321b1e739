// Asking a layout how it would quantize a tensor, and checking its answer.
#include "base/containers.hpp"
#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/value_storage.hpp"
#include "bridge/marshal.hpp"
#include "compute/quantize.hpp"
#include "profiles/rules.hpp"

namespace zt {
namespace {

// Whether the descriptor says all that there is to say about the parts.
bool is_only_blocks(const LayoutSpec& layout) {
  return std::ranges::all_of(
      layout.parts, [](const PartSpec& part) { return part.length == PartSpec::Length::Block; });
}

QuantizePlan import_plan(const std::shared_ptr<const zt_quantizer>& code) {
  const TensorInfo result = bridge::import_tensor(code->tensor, code);
  QuantizePlan plan{.attributes = result.attributes,
                    .parts = map_to_vector(result.parts, without_bytes),
                    .slab = code->slab,
                    .slab_bytes = {code->slab_bytes, code->slab_bytes + result.parts.size()}};
  if (code->scan != nullptr) {
    plan.scan = [code](std::span<const float> values) {
      bridge::check(code->scan(code->self, values.data(), values.size()));
    };
  }
  if (code->summarize != nullptr) {
    plan.summarize = [code](std::size_t part, void* out) {
      bridge::check(code->summarize(code->self, part, out));
    };
  }
  plan.quantize = [code](std::uint64_t first, std::span<const float> values,
                         const float* importance, void* const* parts) {
    bridge::check(importance != nullptr && code->quantize_weighted != nullptr
                      ? code->quantize_weighted(code->self, first, values.data(), importance,
                                                values.size(), parts)
                      : code->quantize(code->self, first, values.data(), values.size(), parts));
  };
  return plan;
}

void check_plan(const QuantizePlan& plan, std::uint64_t count, std::string_view id) {
  require_of_plugin(
      plan.slab != 0 && count % plan.slab == 0,
      "the plan of {} is wrong: its slab of {} elements does not divide the tensor's {}", id,
      plan.slab, count);
  for (std::size_t i = 0; i < plan.parts.size(); ++i) {
    const PartInfo& part = plan.parts[i];
    const std::uint64_t each = plan.slab_bytes[i];
    require_of_plugin(
        each != 0 || plan.summarize,
        "the plan of {} is wrong: the part '{}' has no slab_bytes, and there is no `summarize`", id,
        part.name);
    require_of_plugin(each == 0 || checked_mul(count / plan.slab, each) == part.length,
                      "the plan of {} is wrong: the slabs do not fill the {} bytes of '{}'", id,
                      part.length, part.name);
  }
}

}  // namespace

ChosenLayout::ChosenLayout(const Context& context, const ProfileChoice& choice)
    : profile_(choose_profile(vocabulary_of(context), ProfileKind::Layout, choice.name)),
      fixed_attributes_(fixed_attributes(vocabulary_of(context), id())) {
  const zt_layout* code = profile_.with(&ProfileCode::layout, &zt_layout::plan);
  if (code == nullptr && is_only_blocks(profile_.layout())) {
    code = profile_.with(&ProfileCode::layout, &zt_layout::quantize_blocks);
  }
  if (code == nullptr) {
    fail_without_code(vocabulary_of(context), profile_, "quantize to");
  }
  code_ = *code;
  options_ = resolve_options(bridge::import_options(code_.options), choice.options, id());
}

QuantizePlan ChosenLayout::plan(const TensorInfo& tensor) const {
  const LayoutSpec& layout = profile_.layout();
  if (tensor.shape.size() < layout.min_rank || tensor.shape.size() > layout.max_rank) {
    fail(ErrorKind::Unsupported, "the layout does not take the rank {}", tensor.shape.size());
  }
  QuantizePlan plan = code_.plan != nullptr ? ask_for_plan(tensor) : plan_blocks(tensor);
  for (const auto& [key, value] : fixed_attributes_.entries()) {
    plan.attributes = with_entry(plan.attributes, key.as_text().value_or(""), value);
  }
  return plan;
}

QuantizePlan ChosenLayout::plan_blocks(const TensorInfo& tensor) const {
  const std::uint64_t block = profile_.layout().block_elements;
  const std::uint64_t row = tensor.shape.empty() ? 1 : tensor.shape.back();
  if (row % block != 0) {
    fail(ErrorKind::Unsupported, "its rows of {} elements are no whole number of blocks of {}", row,
         block);
  }
  QuantizePlan plan{.slab = block};
  const std::uint64_t blocks = element_count(tensor.shape).value_or(0) / block;
  for (const PartSpec& spec : profile_.layout().parts) {
    plan.parts.push_back({.name = spec.name,
                          .dtype = spec.dtypes.empty() ? DType::U8 : spec.dtypes.front(),
                          .type = spec.type,
                          .length = blocks * spec.bytes});
    plan.slab_bytes.push_back(spec.bytes);
  }
  plan.quantize = [code = code_, block](std::uint64_t /*first*/, std::span<const float> values,
                                        const float* importance, void* const* parts) {
    const std::size_t count = values.size() / block;
    bridge::check(
        importance != nullptr && code.quantize_blocks_weighted != nullptr
            ? code.quantize_blocks_weighted(code.self, values.data(), importance, count, parts)
            : code.quantize_blocks(code.self, values.data(), count, parts));
  };
  return plan;
}

QuantizePlan ChosenLayout::ask_for_plan(const TensorInfo& tensor) const {
  const TensorInfo bare{.name = tensor.name, .shape = tensor.shape};
  const zt_value options{options_};
  const zt_quantizer* given = nullptr;
  bridge::check(code_.plan(code_.self, bridge::ExportedTensor(bare).get(), &options, &given));
  const auto code = given != nullptr ? bridge::own(given) : nullptr;
  require_of_plugin(code && code->tensor && code->slab_bytes && code->quantize,
                    "the plan of {} needs a tensor, slab_bytes and `quantize`", id());
  QuantizePlan plan = import_plan(code);
  check_plan(plan, elements_of(tensor), id());
  return plan;
}

}  // namespace zt
