// A PEFT adapter's tensors, sorted by what each is for.
#pragma once

#include "common/peft/adapter_config.hpp"

namespace zt::lora {

// The update of one module: scaling × B · A.
struct Update {
  std::string module{};
  bool is_embedding = false;
  sdk::TensorHandle a{};          // [rank, inputs, kernel…]
  sdk::TensorHandle b{};          // [outputs, rank, 1…]
  sdk::TensorHandle bias{};       // with lora_bias: [outputs]
  sdk::TensorHandle magnitude{};  // with use_dora: the norm of each output's weights
  float scaling = 0;
};

// A tensor that was saved whole, and takes the place of the base's.
struct SavedTensor {
  std::string name;  // in the model
  sdk::TensorHandle tensor;
  // PEFT trains a copy of a module in modules_to_save, which is no longer tied to any other.
  bool is_copy = false;
};

struct Adapter {
  AdapterConfig config;
  std::vector<Update> updates{};
  std::vector<SavedTensor> saved{};
};

// Reads the config and no tensor. Each update has the tensors and the rank that the config asks
// for, and its scaling includes `scale`.
Adapter read_adapter(const sdk::Job& job, const sdk::Source& source, double scale);

}  // namespace zt::lora
