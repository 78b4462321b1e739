#include "ggml/kernels.hpp"

#include <initializer_list>

namespace zt::ggml {
namespace {

template <class K>
std::vector<K> join(std::initializer_list<std::span<const K>> families) {
  std::vector<K> all;
  for (const auto family : families) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

}  // namespace

std::vector<Decoder> decoders() {
  return join({plain_decoders(), grouped_decoders(), grid_decoders()});
}

std::vector<Encoder> encoders() {
  return join({plain_encoders(), affine_encoders(), symmetric_encoders(), iq4_encoders()});
}

}  // namespace zt::ggml
