#include "ggml/kernels.hpp"

#include <algorithm>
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
  std::vector<Encoder> all;
  for (const Encoder& encoder : join({plain_encoders(), affine_encoders(), symmetric_encoders(),
                                      iq4_encoders(), grid_encoders(), iq1_encoders()})) {
    // A plain type is searched when it has importance, so it is in a second family too.
    if (const auto plain = std::ranges::find(all, encoder.type, &Encoder::type);
        plain != all.end()) {
      plain->weighted_rows = encoder.weighted_rows;
    } else {
      all.push_back(encoder);
    }
  }
  return all;
}

}  // namespace zt::ggml
