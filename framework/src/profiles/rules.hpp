// Data rules. Vocabulary::check has the metadata rules, which a tensor here has passed.
#pragma once

#include <functional>

#include "zt/vocabulary.hpp"

namespace zt {

// Whether the vocabulary knows the tensor's layout and the logical type of each part.
bool interprets(const Vocabulary& vocabulary, const TensorInfo& tensor);

// Applies the layout's data rules, if it has any, reading the parts in bounded memory.
void check_layout_data(const Vocabulary& vocabulary, const TensorInfo& tensor);

// Checks one piece of a part against the value rules of its logical type, padding bits included.
// Pieces come in any order and on any thread, and each starts on a multiple of `unit` bytes.
struct ValueRule {
  std::function<void(std::uint64_t offset, ByteSpan bytes)> check{};  // empty if there is no rule
  std::uint64_t unit = 1;
};
ValueRule value_rule(const Vocabulary& vocabulary, const TensorInfo& tensor, const PartInfo& part);

// The attributes to which a layout's descriptor gives one possible value, as a map.
Value fixed_attributes(const Vocabulary& vocabulary, std::string_view layout);

}  // namespace zt
