#include "lift/checkpoint.hpp"

#include "common/shape_text.hpp"

namespace zt::lift {

std::string_view type_of(const sdk::Tensor& tensor) {
  return tensor.layout == "dense" && !tensor.parts.empty() ? scaled::type_of(tensor.parts[0])
                                                           : tensor.layout;
}

TensorHandle in_f32(const sdk::Job& job, const TensorHandle& tensor) {
  return type_of(*tensor) == "f32" ? tensor : scaled::widened(job, tensor);
}

scaled::NewPart scales_part(const TensorHandle& scales) {
  return {"scales", scales, type_of(*scales) == "u8" ? "f8_e8m0" : ""};
}

Checkpoint::Checkpoint(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit,
                       std::string folder, std::span<const TensorHandle> tensors)
    : job_(job), source_(source), edit_(edit), transposer_(job), folder_(std::move(folder)) {
  for (const TensorHandle& tensor : tensors) {
    if (tensor->layout == "dense") {
      rest_.emplace(tensor->name, tensor);
    }
  }
}

std::vector<Module> Checkpoint::modules_with(std::string_view suffix, Types types) {
  std::vector<Module> modules;
  for (const auto& [name, tensor] : rest_) {
    if (name.ends_with(suffix) &&
        (types.size() == 0 || std::ranges::count(types, type_of(*tensor)) != 0)) {
      modules.emplace_back(*this, name.substr(0, name.size() - suffix.size()));
    }
  }
  return modules;
}

std::string Module::own_name() const { return name_.substr(checkpoint_.folder_.size()); }

const sdk::Job& Module::job() const { return checkpoint_.job_; }

const scaled::Transposer& Module::transposer() const { return checkpoint_.transposer_; }

TensorHandle Module::find(std::string_view suffix) const {
  const auto found = checkpoint_.rest_.find(sdk::concat(name_, suffix));
  return found != checkpoint_.rest_.end() ? found->second : TensorHandle();
}

TensorHandle Module::take(std::string_view suffix, Types types) {
  TensorHandle tensor = find(suffix);
  if (!tensor) {
    refuse("lacks the tensor '", name_, suffix, "'");
  }
  if (!tensor->unreadable.empty()) {
    sdk::fail_tensor(tensor->name, ZT_ERROR_UNSUPPORTED, tensor->unreadable);
  }
  if (std::ranges::count(types, type_of(*tensor)) == 0) {
    sdk::fail_tensor(tensor->name, ZT_ERROR_MALFORMED, "its type is ", type_of(*tensor),
                     ", but its module's quantization needs ", types.size() > 1 ? "one among " : "",
                     sdk::quoted_list({types.begin(), types.end()}));
  }
  origin_ = origin_.is_null() ? tensor->origin : origin_;
  checkpoint_.rest_.erase(tensor->name);
  checkpoint_.taken_types_.emplace(type_of(*tensor));
  taken_.push_back(tensor->name);
  return tensor;
}

TensorHandle Module::take(std::string_view suffix, Types types, const Shape& shape) {
  TensorHandle tensor = take(suffix, types);
  if (tensor->shape != shape) {
    sdk::fail_tensor(tensor->name, ZT_ERROR_MALFORMED, "its shape is ",
                     common::shape_text(tensor->shape),
                     ", but the quantization settings and its module's other tensors give it ",
                     common::shape_text(shape));
  }
  return tensor;
}

TensorHandle Module::take_scalar(std::string_view suffix, Types types) {
  const TensorHandle tensor = find(suffix);
  return take(suffix, types, tensor && tensor->shape.empty() ? Shape() : Shape{1});
}

TensorHandle Module::take_codes(std::string_view suffix, Types types, bool stacks) {
  TensorHandle tensor = take(suffix, types);
  const std::size_t rank = tensor->shape.size();
  if (rank < 2 || (rank > 2 && !stacks) || tensor.elements() == 0) {
    sdk::fail_tensor(tensor->name, ZT_ERROR_MALFORMED, "its shape is ",
                     common::shape_text(tensor->shape), ", which is no matrix of codes");
  }
  return tensor;
}

void Module::take_group_index(std::string_view suffix, std::uint64_t columns, std::uint64_t size,
                              std::vector<scaled::NewPart>& parts) {
  const TensorHandle index = take(suffix, {"i32"}, {columns});
  const bool in_order = sdk::in_tensor(index->name, [&] {
    return scaled::check_group_indices(index->parts[0], sdk::ceil_div(columns, size), size);
  });
  if (!in_order) {
    parts.emplace_back("groups", index);
  }
}

TensorHandle Module::make(sdk::Tensor weight, const std::vector<scaled::NewPart>& parts) const {
  weight.origin = origin_;
  return scaled::join_parts(job(), std::move(weight), parts);
}

void Module::put(const TensorHandle& weight) {
  if (std::erase(taken_, weight->name) == 0 && checkpoint_.source_.find(weight->name)) {
    refuse("has the tensor '", weight->name, "' beside its codes");
  }
  std::ranges::for_each(taken_, std::bind_front(&sdk::Edit::drop, &checkpoint_.edit_));
  checkpoint_.edit_.put(weight);
}

void Module::put(const Shape& shape, const scaled::Blocks& blocks,
                 const std::vector<scaled::NewPart>& parts, std::string_view suffix) {
  put(make({.name = sdk::concat(name_, suffix),
            .shape = shape,
            .layout = scaled::scaled_layout,
            .attributes = blocks.attributes()},
           parts));
}

}  // namespace zt::lift
