// Finds the tensors of one file. GGUF stores no sizes, so those that follow from shapes and types
// are checked against the offsets: that is all that shows a fork's type under a mainline id.
#pragma once

#include "gguf/header.hpp"
#include "gguf/tensor_types.hpp"

namespace zt::gguf {

struct DataSection {
  std::vector<sdk::Tensor> tensors;  // in the table's order
  bool unpadded = false;             // the file ends short of the next multiple of the alignment
};

DataSection locate_tensors(const sdk::Job& job, const Header& header, TensorTypes& types);

}  // namespace zt::gguf
