// Running a layout's code to quantize.
#pragma once

#include "profiles/profile.hpp"
#include "zt/transform.hpp"

namespace zt {

// The plan for one tensor, in either form of zt_layout. The fields are zt_quantizer's.
struct QuantizePlan {
  Value attributes{};
  std::vector<PartInfo> parts{};
  std::uint64_t slab = 0;
  std::vector<std::uint64_t> slab_bytes{};
  std::shared_ptr<const zt_quantizer> code = std::make_shared<zt_quantizer>();  // empty for blocks
  std::function<void(std::uint64_t first, std::span<const float>, const float* importance,
                     void* const* parts)>
      quantize{};
  bool needs_importance = false;
  bool weighs_rows = false;                        // with importance, a slab is a row
  std::shared_ptr<const TensorInfo> importance{};  // as in TensorInfo
};

// A layout that can be written, with its options.
class ChosenLayout {
 public:
  // Resolves a short name and checks the options.
  ChosenLayout(const Context& context, const ProfileChoice& choice);

  const std::string& id() const { return profile_.id(); }
  // Unsupported, saying why, if the layout declines a tensor of this name and shape.
  QuantizePlan plan(const TensorInfo& tensor) const;

 private:
  QuantizePlan plan_units(const TensorInfo& tensor) const;  // blocks or rows
  QuantizePlan ask_for_plan(const TensorInfo& tensor) const;

  Vocabulary vocabulary_;
  Profile profile_;
  zt_layout code_{};

  Value options_;
};

// `source` in another layout. Nothing is read until a part is, and a value that is not finite is
// then InvalidInput. Its attributes are those of the plan alone.
TensorInfo quantized(const Context& context, const std::shared_ptr<const TensorInfo>& source,
                     std::string_view layout, QuantizePlan plan);

}  // namespace zt
