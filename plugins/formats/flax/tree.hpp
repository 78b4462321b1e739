// The tree that flax.serialization writes: maps and lists, with arrays and plain values as leaves.
#pragma once

#include "common/stored_array.hpp"
#include "flax/tokens.hpp"
#include "zt/sdk/job.hpp"

namespace zt::flax {

// The numbers of Flax's extension types.
inline constexpr int array_extension = 1;    // [shape, name of the type, bytes]
inline constexpr int complex_extension = 2;  // [real, imaginary]
inline constexpr int scalar_extension = 3;   // as an array, for a NumPy scalar

struct Node {
  enum class Kind : std::uint8_t { Value, Tensor, Map, List, Unknown };

  Kind kind = Kind::Value;
  std::string key{};  // in its parent; a list's are "0", "1" and so on
  sdk::Value value{};
  std::unique_ptr<sdk::Tensor> tensor{};  // without a name
  std::vector<Node> children{};
  bool is_plain = true;  // no tensor and nothing unknown is in it

  // Null if there is none.
  const Node* find(std::string_view name) const;
};

// Reads a whole file. An array that was written in chunks is one tensor again.
Node read_tree(const sdk::Job& job, const sdk::File& file);

}  // namespace zt::flax
