// The ggml block types as pure functions between blocks and f32, on the processor's best vectors.
// Every target gives the bits of ggml's x86-64 build. Any thread may call them.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace zt::ggml {

// Both take `count` whole blocks in the only part, at any alignment. An encoder's values must be
// finite.
using Decode = void(const void* const* parts, std::size_t count, float* values);
using Encode = void(const float* values, std::size_t count, void* const* parts);

template <class Function>
struct Kernel {
  std::string_view type;  // "q4_k"
  std::size_t elements;   // of one block
  std::size_t bytes;
  Function* run;
};
using Decoder = Kernel<Decode>;
using Encoder = Kernel<Encode>;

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

}  // namespace zt::ggml

// Defines one of those families as the chosen target's `kernels()`. It ends that family's file.
#define ZT_GGML_DEFINE_FAMILY(family)                                     \
  namespace zt::ggml {                                                    \
  HWY_EXPORT(kernels);                                                    \
  decltype(family()) family() { return HWY_DYNAMIC_DISPATCH(kernels)(); } \
  }
