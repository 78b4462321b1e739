#include "transformers/side_tensors.hpp"

#include <map>

#include "transformers/modules.hpp"

namespace zt::transformers {

using sdk::TensorHandle;

constexpr std::uint64_t mxfp4_block = 32;

std::vector<TensorHandle> lifted_weights(const sdk::Source& source) {
  std::vector<TensorHandle> weights = source.tensors();
  std::erase_if(weights, [](const TensorHandle& tensor) {
    return !scaled::is_lifted(*tensor) || !tensor->unreadable.empty();
  });
  return weights;
}

bool is_mxfp4_stack(const sdk::Tensor& weight) {
  if (!scaled::is_mxfp4(weight) || weight.shape.size() != 3 ||
      !(weight.name.ends_with(".experts.gate_up_proj") ||
        weight.name.ends_with(".experts.down_proj"))) {
    return false;
  }
  const scaled::Format format(weight);
  return format.blocks.rows == mxfp4_block && format.blocks.columns == 1 &&
         format.rows % mxfp4_block == 0 && format.columns % 8 == 0;
}

sdk::Value most_common(std::span<const sdk::Value> values) {
  std::map<std::string, std::size_t> counts;
  std::pair<std::size_t, sdk::Value> best;
  for (const sdk::Value& value : values) {
    const std::size_t count = value.is_null() ? 0 : ++counts[value.to_json()];
    best = count > best.first ? std::pair(count, value) : best;
  }
  return best.second;
}

scaled::Shape words_shape(const sdk::Tensor& weight) {
  scaled::Shape shape = weight.shape;
  shape.back() = scaled::Format(weight).row_bytes() / sizeof(std::uint32_t);
  return shape;
}

void SideTensors::add_part(const TensorHandle& weight, std::string_view suffix, const char* part,
                           scaled::Shape shape, std::string_view type) {
  tensors_.push_back(scaled::take_part(
      job_, {weight, part}, sdk::concat(module_of(*weight), suffix), std::move(shape), type));
}

void SideTensors::add_constant(const TensorHandle& weight, std::string_view suffix,
                               std::string_view type, sdk::Bytes bytes) {
  const sdk::PartSource source{
      scaled::constant(job_, sdk::concat(module_of(*weight), suffix), type, bytes)};
  sdk::Tensor beside = *source.tensor;
  beside.origin = weight->origin;
  tensors_.push_back(sdk::assemble(job_, beside, {&source, 1}));
}

void SideTensors::add_mxfp4_stack(const TensorHandle& weight) {
  const TensorHandle rows = transposer_.mxfp4(weight);
  scaled::Shape shape = {rows->shape[0], rows->shape[1], rows->shape[2] / mxfp4_block};
  add_part(rows, "_scales", "scales", shape, "u8");
  shape.push_back(mxfp4_block / 2);
  add_part(rows, "_blocks", "data", shape, "u8");
  edit_.drop(weight->name);
}

void SideTensors::add_values(const TensorHandle& weight) {
  tensors_.push_back(scaled::widened(job_, weight));
  widened_.push_back(weight->name);
}

// New tensors come last in a file that keeps its order, where the widest first keeps all aligned.
void SideTensors::put(std::string_view runtime) {
  std::ranges::stable_sort(tensors_, std::greater<>(), [](const TensorHandle& tensor) {
    return sdk::dtypes.at(tensor->parts[0].dtype).width;
  });
  std::ranges::for_each(tensors_, std::bind_front(&sdk::Edit::put, &edit_));
  scaled::warn_of_widening(job_, runtime, widened_);
}

}  // namespace zt::transformers
