// The ggml block types as pure functions between blocks and f32, on the processor's best vectors.
// Every target gives the bits of ggml's x86-64 build. Any thread may call them.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace zt::ggml {

// These take `count` whole blocks in the only part, at any alignment. An encoder's values must be
// finite. `importance` has a weight for each of them.
using Decode = void(const void* const* parts, std::size_t count, float* values);
using Encode = void(const float* values, std::size_t count, void* const* parts);
using EncodeWeighted = void(const float* values, const float* importance, std::size_t count,
                            void* const* parts);
using EncodeRows = void(const float* values, const float* importance, std::size_t rows,
                        std::size_t row_elements, void* const* parts);

struct Decoder {
  std::string_view type;  // "q4_k"
  std::size_t elements;   // of one block
  std::size_t bytes;
  Decode* run;
};

struct Encoder {
  std::string_view type;
  std::size_t elements;
  std::size_t bytes;
  Encode* run = nullptr;  // Null for a type that needs importance.
  // One of these, or neither for a type that ignores importance.
  EncodeWeighted* weighted = nullptr;
  EncodeRows* weighted_rows = nullptr;
};

// One for each type, for the Highway target that is chosen now.
std::vector<Decoder> decoders();
std::vector<Encoder> encoders();

// The families behind those two, a source file each.
std::span<const Decoder> plain_decoders();
std::span<const Decoder> grouped_decoders();
std::span<const Decoder> grid_decoders();
std::span<const Encoder> plain_encoders();
std::span<const Encoder> affine_encoders();
std::span<const Encoder> symmetric_encoders();
std::span<const Encoder> iq4_encoders();
std::span<const Encoder> grid_encoders();
std::span<const Encoder> iq1_encoders();

}  // namespace zt::ggml

// Defines one of those families as the chosen target's `kernels()`. It ends that family's file.
#define ZT_GGML_DEFINE_FAMILY(family)                                     \
  namespace zt::ggml {                                                    \
  HWY_EXPORT(kernels);                                                    \
  decltype(family()) family() { return HWY_DYNAMIC_DISPATCH(kernels)(); } \
  }
