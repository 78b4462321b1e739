// What a merge does to each tensor of the base.
#pragma once

#include <map>

#include "common/peft/adapter.hpp"

namespace zt::lora {

// It points into an Adapter.
struct Change {
  const SavedTensor* saved = nullptr;    // takes the tensor's place
  std::vector<const Update*> updates{};  // then each is added to a weight, in order
  const Update* bias_update = nullptr;   // or this one's bias to a bias
  bool may_resize = false;               // `saved` may have another count of rows
  // For an output head that a checkpoint leaves out as tied: the embedding, which it starts as.
  sdk::TensorHandle stand_in{};
  std::string tied_copy{};  // another name under which the checkpoint stores this tensor
};

// By the tensor's name in the base.
using Changes = std::map<std::string, Change>;

}  // namespace zt::lora
