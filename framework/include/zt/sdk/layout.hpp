// Layouts and logical types: see zt/abi/profile.h, which explains every field.
#pragma once

#include "zt/sdk/detail/marshal.hpp"
#include "zt/sdk/option.hpp"

namespace zt::sdk {

class Quantizer {
 public:
  struct Plan {
    Tensor tensor{};  // the result's attributes and parts
    std::uint64_t slab = 0;
    std::vector<std::uint64_t> slab_bytes{};
    bool scans = false;
    bool weighted = false;          // it overrides quantize_weighted()
    bool needs_importance = false;  // with `weighted`: quantize() is never called
  };

  virtual ~Quantizer() = default;
  virtual Plan plan() const = 0;
  virtual void scan(std::span<const float> /*values*/) {}
  virtual void summarize(std::size_t /*part*/, void* /*out*/) const {}
  virtual void quantize(std::uint64_t first, std::span<const float> values,
                        void* const* parts) const = 0;
  virtual void quantize_weighted(std::uint64_t first, std::span<const float> values,
                                 const float* /*importance*/, void* const* parts) const {
    quantize(first, values, parts);
  }
};

struct Layout {
  const char* id = nullptr;
  const char* descriptor = nullptr;
  std::vector<Option> options{};
  void (*check)(const Tensor&) = nullptr;
  void (*check_data)(const Tensor&) = nullptr;
  void (*quantize_blocks)(const float* values, std::size_t blocks, void* const* parts) = nullptr;
  void (*dequantize_blocks)(const void* const* parts, std::size_t blocks, float* values) = nullptr;
  std::unique_ptr<Quantizer> (*plan)(const Tensor&, const Value& options) = nullptr;
  void (*dequantize)(const Tensor&, std::uint64_t first, std::span<float> values) = nullptr;
  void (*quantize_blocks_weighted)(const float* values, const float* importance, std::size_t blocks,
                                   void* const* parts) = nullptr;
  void (*quantize_rows_weighted)(const float* values, const float* importance, std::size_t rows,
                                 std::size_t row_elements, void* const* parts) = nullptr;
  void (*quantize_row)(const float* values, std::size_t columns, void* const* parts) = nullptr;
  void (*dequantize_row)(const void* const* parts, std::size_t columns, float* values) = nullptr;
};

struct LogicalType {
  const char* id = nullptr;
  const char* descriptor = nullptr;
  void (*check)(const void* elements, std::size_t count) = nullptr;
  void (*to_f32)(const void* elements, std::size_t count, float* values) = nullptr;
  void (*from_f32)(const float* values, std::size_t count, void* elements) = nullptr;
};

namespace detail {

// The slot that passes its arguments unchanged to the member `Callback`, or null if that is.
template <auto Callback, class Owner, class... Arguments>
void bind(const Owner& owner, zt_error* (*&slot)(void*, Arguments...)) {
  if (owner.*Callback != nullptr) {
    slot = [](void* self, Arguments... arguments) {
      return guard([&] { (static_cast<Owner*>(self)->*Callback)(arguments...); });
    };
  }
}

template <auto Rule>
zt_error* call_rule(void* self, const zt_tensor* tensor) {
  return guard([&] { (static_cast<Layout*>(self)->*Rule)(import_tensor(*tensor)); });
}

// The host owns the result, and frees it through `release`.
inline const zt_quantizer* give(std::unique_ptr<Quantizer> quantizer) {
  struct Owned {
    explicit Owned(std::unique_ptr<Quantizer> code)
        : quantizer(std::move(code)), plan(quantizer->plan()), tensor(plan.tensor) {}
    std::unique_ptr<Quantizer> quantizer;
    Quantizer::Plan plan;
    ExportedTensor tensor;
    zt_quantizer slots = sized<zt_quantizer>();
  };
  auto owned = std::make_unique<Owned>(std::move(quantizer));
  if (owned->plan.slab_bytes.size() != owned->plan.tensor.parts.size()) {
    fail(ZT_ERROR_PLUGIN, "a quantizer's plan needs slab_bytes for each of its parts");
  }
  zt_quantizer& slots = owned->slots;
  slots.self = owned.get();
  slots.tensor = owned->tensor.get();
  slots.slab = owned->plan.slab;
  slots.slab_bytes = owned->plan.slab_bytes.data();
  if (owned->plan.scans) {
    slots.scan = [](void* self, const float* values, std::size_t count) {
      return guard([&] { static_cast<Owned*>(self)->quantizer->scan({values, count}); });
    };
  }
  slots.summarize = [](void* self, std::size_t part, void* out) {
    return guard([&] { static_cast<Owned*>(self)->quantizer->summarize(part, out); });
  };
  if (!owned->plan.needs_importance) {
    slots.quantize = [](void* self, std::uint64_t first, const float* values, std::size_t count,
                        void* const* parts) {
      const Quantizer& code = *static_cast<Owned*>(self)->quantizer;
      return guard([&] { code.quantize(first, {values, count}, parts); });
    };
  }
  if (owned->plan.weighted) {
    slots.quantize_weighted = [](void* self, std::uint64_t first, const float* values,
                                 const float* importance, std::size_t count, void* const* parts) {
      const Quantizer& code = *static_cast<Owned*>(self)->quantizer;
      return guard([&] { code.quantize_weighted(first, {values, count}, importance, parts); });
    };
  }
  slots.release = destroy<Owned>;
  return &owned.release()->slots;
}

inline const zt_layout* lower(Arena& arena, const Layout& layout) {
  auto* raw = arena.keep(sized<zt_layout>());
  raw->self = arena.keep(layout);
  raw->id = layout.id;
  raw->descriptor = layout.descriptor;
  raw->options = arena.options(layout.options);
  raw->check = layout.check != nullptr ? call_rule<&Layout::check> : nullptr;
  raw->check_data = layout.check_data != nullptr ? call_rule<&Layout::check_data> : nullptr;
  bind<&Layout::quantize_blocks>(layout, raw->quantize_blocks);
  bind<&Layout::quantize_blocks_weighted>(layout, raw->quantize_blocks_weighted);
  bind<&Layout::quantize_rows_weighted>(layout, raw->quantize_rows_weighted);
  bind<&Layout::dequantize_blocks>(layout, raw->dequantize_blocks);
  bind<&Layout::quantize_row>(layout, raw->quantize_row);
  bind<&Layout::dequantize_row>(layout, raw->dequantize_row);
  if (layout.plan != nullptr) {
    raw->plan = [](void* self, const zt_tensor* tensor, const zt_value* options,
                   const zt_quantizer** out) {
      const auto plan = static_cast<Layout*>(self)->plan;
      return guard([&] { *out = give(plan(import_tensor(*tensor), Value::copy_of(options))); });
    };
  }
  if (layout.dequantize != nullptr) {
    raw->dequantize = [](void* self, const zt_tensor* tensor, std::uint64_t first,
                         std::size_t count, float* values) {
      const auto dequantize = static_cast<Layout*>(self)->dequantize;
      return guard([&] { dequantize(import_tensor(*tensor), first, {values, count}); });
    };
  }
  return raw;
}

inline const zt_logical_type* lower(Arena& arena, const LogicalType& type) {
  auto* raw = arena.keep(sized<zt_logical_type>());
  raw->self = arena.keep(type);
  raw->id = type.id;
  raw->descriptor = type.descriptor;
  bind<&LogicalType::check>(type, raw->check);
  bind<&LogicalType::to_f32>(type, raw->to_f32);
  bind<&LogicalType::from_f32>(type, raw->from_f32);
  return raw;
}

}  // namespace detail
}  // namespace zt::sdk
