// Converting the elements of a storage type or a logical type to and from f32.
#pragma once

#include <functional>

#include "zt/vocabulary.hpp"

namespace zt {

// Bytes are aligned for the storage type, and start with a whole element.
struct ElementType {
  const std::string& name() const { return type.empty() ? dtype_name : type; }

  DType dtype = DType::F32;
  std::string dtype_name{};
  std::string type{};  // the logical type's id, or empty
  std::uint64_t bits = 0;
  bool floating = false;  // it can be cast and quantized
  // Each is empty where there is no such conversion.
  std::function<void(const std::byte*, std::size_t count, float*)> to_f32{};
  std::function<void(const float*, std::size_t count, std::byte*)> from_f32{};
};

// Unsupported for a logical type that the vocabulary lacks.
ElementType element_type(const Vocabulary& vocabulary, DType dtype, std::string_view type = {});

// A `to_f32` for f64 whose results round to any narrower float as the doubles themselves would.
// It rounds to odd: an inexact result has its last bit set, so it never passes for a tie.
void f64_to_f32_odd(const std::byte* doubles, std::size_t count, float* values);

}  // namespace zt
