#include "runtimes/common/architectures/steps.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace zt::architectures {
namespace {

using sdk::TensorHandle;

void require(bool fits, const Shape& shape) {
  if (!fits) {
    sdk::fail(ZT_ERROR_MALFORMED, "the model's settings give a step that does not fit the shape ",
              shape_text(shape));
  }
}

std::uint64_t product(std::span<const std::uint64_t> extents) {
  return sdk::element_count(extents).value_or(0);
}

Shape with_extent(Shape shape, std::size_t axis, std::uint64_t extent) {
  shape[axis] = extent;
  return shape;
}

template <class Item>
void replace(std::vector<Item>& items, std::size_t first, std::size_t count,
             const std::vector<Item>& others) {
  const auto start = items.begin() + static_cast<std::ptrdiff_t>(first);
  items.insert(items.erase(start, start + static_cast<std::ptrdiff_t>(count)), others.begin(),
               others.end());
}

}  // namespace

void Steps::plan_along_axis(Operation& operation, const Step& step, const Model& model,
                            Position at) {
  const Shape& shape = operation.before[0];
  const std::size_t axis = step.axis();
  const std::uint64_t groups = step.has_groups() ? model.count(step.groups(), at) : 1;
  require(axis < shape.size() && groups > 0 && shape[axis] % groups == 0, shape);
  operation.groups = product(std::span(shape).first(axis)) * groups;
  if (step.has_swap()) {
    const Shape sides = model.counts(step.swap(), at);
    require(sides.size() == 2 && product(sides) > 0 && shape[axis] / groups % product(sides) == 0,
            shape);
    operation.kind = Kind::Swap;
    operation.a = sides[0];
    operation.b = sides[1];
  } else if (step.has_split()) {
    const Shape sizes = model.counts(step.split(), at);
    require(std::reduce(sizes.begin(), sizes.end()) == shape[axis] / groups, shape);
    operation.kind = Kind::Split;
    operation.after.clear();
    for (const std::uint64_t size : sizes) {
      operation.after.push_back(with_extent(shape, axis, size * groups));
    }
  } else {
    operation.after[0][axis] = 0;
    for (const Shape& part : operation.before) {
      require(part.size() == shape.size() && with_extent(part, axis, shape[axis]) == shape &&
                  part[axis] % groups == 0,
              part);
      operation.after[0][axis] += part[axis];
    }
  }
}

void Steps::add(const Step& step, const Model& model, Position at) {
  const std::size_t taken = step.has_concatenate() ? step.concatenate() : 1;
  if (taken == 0 || step.on() + taken > last_.size() || step.kind_case() == Step::KIND_NOT_SET) {
    sdk::fail(ZT_ERROR_MALFORMED,
              "the descriptor has a step of no kind, or on a tensor that is not there");
  }
  const auto before = std::span(last_).subspan(step.on(), taken);
  const Shape& shape = before[0];
  Operation operation{.on = step.on(), .before = {before.begin(), before.end()}, .after = {shape}};
  if (step.has_transpose()) {
    require(shape.size() >= 2, shape);
    operation.kind = Kind::Swap;
    operation.groups = product(std::span(shape).first(shape.size() - 2));
    operation.a = shape[shape.size() - 2];
    operation.b = shape.back();
    std::iter_swap(operation.after[0].rbegin(), operation.after[0].rbegin() + 1);
  } else if (step.has_reshape()) {
    operation.after[0] = model.counts(step.reshape(), at);
    require(product(operation.after[0]) == product(shape), shape);
  } else if (step.has_drop_rows()) {
    operation.kind = Kind::DropRows;
    operation.a = model.count(step.drop_rows(), at);
    require(operation.a > 0 && operation.a < shape[0], shape);
    operation.after[0][0] -= operation.a;
  } else if (step.has_add() || step.has_multiply()) {
    operation.kind = Kind::Scale;
    operation.offset = step.has_add() ? static_cast<float>(model.real(step.add(), at)) : 0;
    operation.factor = step.has_add() ? 1 : static_cast<float>(model.real(step.multiply(), at));
  } else if (step.has_negative_exp()) {
    operation.kind = Kind::NegativeExp;
  } else {
    plan_along_axis(operation, step, model, at);
  }
  for (const Shape& result : operation.after) {
    require(!result.empty() && product(result) > 0, shape);
  }
  append(std::move(operation));
}

void Steps::add_stacking(std::uint64_t count) {
  for (std::size_t on = 0; on < last_.size(); ++on) {
    Shape stack = last_[on];
    stack.insert(stack.begin(), count);
    append({.on = on, .before = std::vector(count, last_[on]), .after = {stack}});
  }
}

void Steps::append(Operation operation) {
  replace(last_, operation.on, operation.before.size(), operation.after);
  operations_.push_back(std::move(operation));
}

Steps Steps::inverse() const {
  Steps result(last_);
  for (Operation operation : operations_ | std::views::reverse) {
    operation.kind = static_cast<Kind>(static_cast<unsigned>(operation.kind) ^ 1U);
    std::swap(operation.before, operation.after);
    result.append(std::move(operation));
  }
  return result;
}

std::vector<TensorHandle> Steps::run(const Operation& operation, const Rearranger& rearranger,
                                     std::vector<TensorHandle> tensors) {
  const TensorHandle tensor = tensors[0];
  const Shape& shape = operation.after[0];
  const float factor = operation.factor;
  const float offset = operation.offset;
  switch (operation.kind) {
    case Kind::Swap:
      return {rearranger.swap_axes(tensor, operation.groups, operation.a, operation.b, shape)};
    case Kind::SwapBack:
      return {rearranger.swap_axes(tensor, operation.groups, operation.b, operation.a, shape)};
    case Kind::Split:
      return rearranger.split(tensor, operation.groups, operation.after);
    case Kind::Join:
      return {rearranger.join(std::move(tensors), operation.groups, shape)};
    case Kind::DropRows:
      return {
          rearranger.split(tensor, 1, std::vector{with_extent(shape, 0, operation.a), shape})[1]};
    case Kind::PadRows:
      return {rearranger.join(
          {rearranger.zeros(tensor, with_extent(shape, 0, operation.a)), tensor}, 1, shape)};
    case Kind::Scale:
      return {rearranger.map(tensor, [=](float x) { return (x * factor) + offset; })};
    case Kind::Unscale:
      return {rearranger.map(tensor, [=](float x) { return (x - offset) / factor; })};
    case Kind::NegativeExp:
      return {
          rearranger.map(tensor, [](float x) { return static_cast<float>(-std::exp(double{x})); })};
    case Kind::LogOfNegative:
      return {
          rearranger.map(tensor, [](float x) { return static_cast<float>(std::log(double{-x})); })};
  }
  return tensors;
}

std::vector<TensorHandle> Steps::apply(const Rearranger& rearranger,
                                       std::vector<TensorHandle> tensors) const {
  for (const Operation& operation : operations_) {
    const auto taken = std::span(tensors).subspan(operation.on, operation.before.size());
    replace(tensors, operation.on, taken.size(),
            run(operation, rearranger, {taken.begin(), taken.end()}));
  }
  return tensors;
}

}  // namespace zt::architectures
