// A catalog on its way through the numeric transforms.
#pragma once

#include "compute/quantize.hpp"
#include "compute/values.hpp"

namespace zt {

// Tensors go by their position in the source's catalog. Each step wraps what the last one left.
class Retyping {
 public:
  explicit Retyping(const Source& source);

  const Context& context() const { return source_.context(); }
  const Catalog& catalog() const { return catalog_; }
  Catalog& catalog() { return catalog_; }
  // How often a tensor has got another type.
  std::size_t changes() const { return changes_; }

  // For a quantized tensor, or one with a float part of any type.
  void make_floats(std::size_t tensor, const ElementType& type);
  // For a dense or a quantized tensor.
  void quantize(std::size_t tensor, std::string_view layout, QuantizePlan plan);

 private:
  // The tensor as it is now, for the next step to read.
  std::shared_ptr<const TensorInfo> share(std::size_t tensor) const;
  void replace(std::size_t tensor, TensorInfo result);

  const Source& source_;
  Catalog catalog_;
  std::size_t changes_ = 0;
};

struct AppliedRecipe {
  std::string name{};
  std::uint32_t file_type = 0;
};

// Applies the first rule that takes each tensor. Gives the recipe among them.
std::optional<AppliedRecipe> apply_quantize_rules(Retyping& model,
                                                  std::span<const QuantizeRule> rules);
void check_quantize_rule(const Context& context, const QuantizeRule& rule);

}  // namespace zt
