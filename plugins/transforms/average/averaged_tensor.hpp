// One tensor of an average.
#pragma once

#include "zt/sdk/source.hpp"

namespace zt::average {

// One model's version of the tensor.
struct Term {
  sdk::TensorHandle tensor;
  double weight = 0;
  std::string path;  // of the model, for messages
};

// The weighted mean of floats, in the first term's type. Any other tensor must be the same in all
// terms, which is checked as it is read. No weight is negative, and one is above 0.
sdk::TensorHandle averaged_tensor(const sdk::Job& job, const std::vector<Term>& terms);

}  // namespace zt::average
