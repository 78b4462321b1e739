// Writes the index of a set of shards as Transformers does, or as the set's own writer did.
#pragma once

#include "common/weight_index.hpp"

namespace zt::safetensors {

// What an index's metadata states about the whole model.
struct Totals {
  std::uint64_t bytes = 0;
  std::uint64_t elements = 0;

  void add(const sdk::Tensor& tensor);
};

// The hints that serialize an index as it is, but for its weight map.
sdk::Value describe_index(const common::WeightIndex& index, const Totals& totals);

// `weight_map` is in the order to write. `hints` may be null.
std::string serialize_index(const sdk::Job& job, const sdk::Value::Entries& weight_map,
                            const Totals& totals, const sdk::Value& hints);

}  // namespace zt::safetensors
