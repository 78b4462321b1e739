// The checkpoint that an adapter is merged into, as the adapter's names see it.
#pragma once

#include <map>

#include "common/peft/adapter.hpp"

namespace zt::lora {

class BaseModel {
 public:
  BaseModel(const sdk::Source& source, const Adapter& adapter);

  const std::map<std::string, sdk::TensorHandle>& tensors() const { return tensors_; }
  // No tensor if there is none by that name.
  sdk::TensorHandle find(const std::string& name) const;
  // Refuses the adapter if there is none.
  sdk::TensorHandle require(const std::string& name) const;

  // The checkpoint's name for a tensor that the adapter names. A model with a head keeps its body
  // under a prefix, such as "transformer.", and either of the two may come from a model without.
  std::string name_of(const std::string& adapter_name) const;

  // Whether a square weight is [inputs, outputs], as that of GPT-2's Conv1D is. PEFT asks the
  // module's class, and saves in fan_in_fan_out only what it found for the last module.
  bool is_transposed(const std::string& weight, bool fan_in_fan_out) const;

 private:
  struct PrefixChange {
    std::string removed{};
    std::string added{};

    std::string apply(const std::string& name) const;
  };

  PrefixChange choose_prefix_change(const Adapter& adapter) const;
  sdk::TensorHandle bias_of(const std::string& weight) const;

  std::map<std::string, sdk::TensorHandle> tensors_;
  PrefixChange prefix_change_;
  // By the prefix of a module whose children show it, through an oblong weight and its bias.
  std::map<std::string, bool, std::less<>> children_are_transposed_;
};

}  // namespace zt::lora
