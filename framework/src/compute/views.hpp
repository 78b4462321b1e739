// Tensors that are other tensors' bytes, with no arithmetic.
#pragma once

#include "zt/vocabulary.hpp"

namespace zt {

// As zt_source_api.view. A part that is one run of located bytes stays located.
TensorInfo make_view(const Vocabulary& vocabulary, std::string name, std::vector<std::uint64_t> shape,
                     std::span<const TensorInput> spans);

}  // namespace zt
