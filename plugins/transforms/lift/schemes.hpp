// Each scheme takes its modules from a checkpoint. docs/prequantized.md has their tensors.
#pragma once

#include "lift/checkpoint.hpp"
#include "lift/settings.hpp"

namespace zt::lift {

void lift_gptq(Checkpoint& checkpoint, const Settings& settings);
void lift_awq(Checkpoint& checkpoint, const Settings& settings);
void lift_compressed_tensors(Checkpoint& checkpoint, const Settings& settings);
void lift_mlx(Checkpoint& checkpoint, const Settings& settings);

// Without settings, these take the modules whose tensors leave no doubt.
void lift_fp8(Checkpoint& checkpoint, const Settings& settings);
void lift_modelopt(Checkpoint& checkpoint, const Settings& settings);
void lift_gpt_oss(Checkpoint& checkpoint, const Settings& settings);
void lift_bitsandbytes(Checkpoint& checkpoint, const Settings& settings);
// Only without settings, and before the others.
// Gives the FP8 weights that are meant to have no scale.
std::set<std::string> lift_comfy(Checkpoint& checkpoint, const sdk::Source& source,
                                 const sdk::Edit& edit);

// The shape of the E2M1 codes in a tensor of bytes.
Shape unpacked_nibbles(Shape shape);

// How a matrix of words holds zero points: each column is a stream with one for each row.
struct PackedZeros {
  std::uint32_t bits = 4;
  bool less_one = false;     // as GPTQ's first version stores them
  bool interleaved = false;  // as in AWQ's words
};
// One byte for each of `shape`'s rows and groups.
TensorHandle unpack_zeros(const sdk::Job& job, const TensorHandle& words, const Shape& shape,
                          PackedZeros packing);

}  // namespace zt::lift
