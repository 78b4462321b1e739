// The steps between a tensor's two forms, with their numbers worked out, and their inverses.
#pragma once

#include "common/shape_text.hpp"
#include "runtimes/common/architectures/model.hpp"
#include "runtimes/common/architectures/rearranger.hpp"

namespace zt::architectures {

using common::shape_text;

class Steps {
 public:
  // No step yet, on tensors of these shapes.
  explicit Steps(std::vector<Shape> shapes) : first_(shapes), last_(std::move(shapes)) {}

  // Refuses a step that does not fit the shapes.
  void add(const Step& step, const Model& model, Position at);
  // Makes one tensor of each `count` in turn, with a new first axis.
  void add_stacking(std::uint64_t count);

  Steps inverse() const;
  const std::vector<Shape>& inputs() const { return first_; }
  const std::vector<Shape>& outputs() const { return last_; }

  // The tensors have the shapes of inputs().
  std::vector<sdk::TensorHandle> apply(const Rearranger& rearranger,
                                       std::vector<sdk::TensorHandle> tensors) const;

 private:
  // Each is next to its inverse.
  enum class Kind : std::uint8_t {
    Swap,
    SwapBack,
    Split,
    Join,
    DropRows,
    PadRows,
    Scale,
    Unscale,
    NegativeExp,
    LogOfNegative
  };

  struct Operation {
    Kind kind = Kind::Join;
    std::size_t on = 0;
    std::vector<Shape> before{};  // of the tensors that it takes, from `on`
    std::vector<Shape> after{};   // of those that take their place
    std::uint64_t groups = 1;
    std::uint64_t a = 1;
    std::uint64_t b = 1;
    float factor = 1;
    float offset = 0;
  };

  static void plan_along_axis(Operation& operation, const Step& step, const Model& model,
                              Position at);
  static std::vector<sdk::TensorHandle> run(const Operation& operation,
                                            const Rearranger& rearranger,
                                            std::vector<sdk::TensorHandle> tensors);
  void append(Operation operation);

  std::vector<Shape> first_;
  std::vector<Shape> last_;
  std::vector<Operation> operations_;
};

}  // namespace zt::architectures
