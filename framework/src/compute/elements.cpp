#include <array>
#include <bit>
#include <cmath>

#include "bridge/marshal.hpp"
#include "compute/float_kernels.hpp"
#include "compute/values.hpp"
#include "profiles/profile.hpp"

namespace zt {
namespace {

template <class Number>
void load(const std::byte* bytes, std::size_t count, float* values) {
  const auto* numbers = reinterpret_cast<const Number*>(bytes);
  std::transform(numbers, numbers + count, values,
                 [](Number number) { return static_cast<float>(number); });
}

template <class Number>
void store(const float* values, std::size_t count, std::byte* bytes) {
  std::copy_n(values, count, reinterpret_cast<Number*>(bytes));
}

template <auto Kernel>
void load_half(const std::byte* bytes, std::size_t count, float* values) {
  (float_kernels().*Kernel)(reinterpret_cast<const std::uint16_t*>(bytes), count, values);
}

template <auto Kernel>
void store_half(const float* values, std::size_t count, std::byte* bytes) {
  (float_kernels().*Kernel)(values, count, reinterpret_cast<std::uint16_t*>(bytes));
}

struct Conversions {
  void (*to_f32)(const std::byte*, std::size_t, float*);
  void (*from_f32)(const float*, std::size_t, std::byte*) = nullptr;
};

// Indexed by DType.
constexpr std::array<Conversions, 12> conversions = {{
    {load<std::uint8_t>},
    {load<std::uint16_t>},
    {load<std::uint32_t>},
    {load<std::uint64_t>},
    {load<std::int8_t>},
    {load<std::int16_t>},
    {load<std::int32_t>},
    {load<std::int64_t>},
    {load_half<&FloatKernels::f16_to_f32>, store_half<&FloatKernels::f32_to_f16>},
    {load_half<&FloatKernels::bf16_to_f32>, store_half<&FloatKernels::f32_to_bf16>},
    {load<float>, store<float>},
    {load<double>, store<double>},
}};

void bind_code(ElementType& element, const Profile& profile) {
  if (const auto* slots = profile.with(&ProfileCode::type, &zt_logical_type::to_f32)) {
    element.to_f32 = [code = *slots](const std::byte* bytes, std::size_t count, float* values) {
      bridge::check(code.to_f32(code.self, bytes, count, values));
    };
  }
  if (const auto* slots = profile.with(&ProfileCode::type, &zt_logical_type::from_f32)) {
    element.from_f32 = [code = *slots](const float* values, std::size_t count, std::byte* bytes) {
      bridge::check(code.from_f32(code.self, values, count, bytes));
    };
  }
}

}  // namespace

ElementType element_type(const Vocabulary& vocabulary, DType dtype, std::string_view type) {
  ElementType element{
      .dtype = dtype, .dtype_name = std::string(to_string(dtype)), .type = std::string(type)};
  if (type.empty()) {
    const Conversions& plain = conversions.at(static_cast<std::size_t>(dtype));
    element.bits = 8 * width(dtype);
    element.floating = plain.from_f32 != nullptr;
    element.to_f32 = plain.to_f32;
    element.from_f32 = plain.from_f32;
    return element;
  }
  const Profile& profile = require_profile(vocabulary, ProfileKind::Type, type);
  bind_code(element, profile);
  element.bits = profile.type().bits;
  element.floating = element.to_f32 && !profile.type().integral;
  return element;
}

void f64_to_f32_odd(const std::byte* doubles, std::size_t count, float* values) {
  const auto* numbers = reinterpret_cast<const double*>(doubles);
  std::transform(numbers, numbers + count, values, [](double number) {
    const auto nearest = static_cast<float>(number);
    const std::uint32_t above = std::abs(nearest) > std::abs(number) ? 1 : 0;
    const std::uint32_t below = std::abs(nearest) < std::abs(number) ? 1 : 0;
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - above) | above | below);
  });
}

}  // namespace zt
