#include "base/fail.hpp"
#include "base/text.hpp"
#include "compute/values.hpp"
#include "kit/tool/self_test/trial.hpp"

namespace zt {
namespace {

ElementType type_of(const Trial& trial) {
  return element_type(trial.vocabulary, trial.profile.type().dtype, trial.profile.id());
}

TensorInfo tensor_of(const ElementType& type, std::uint64_t count, std::string bytes) {
  return {.name = "sample",
          .shape = {count},
          .parts = {holding({.dtype = type.dtype, .type = type.type}, std::move(bytes))}};
}

std::string encode(const ElementType& type, std::span<const float> values) {
  const Scratch bytes(ceil_div(values.size() * type.bits, 8));
  std::ranges::fill(bytes.bytes(), std::byte{0});
  type.from_f32(values.data(), values.size(), bytes.bytes().data());
  return std::string(as_text(bytes.bytes()));
}

void try_vector(const Trial& trial, const KnownAnswer& vector) {
  const ElementType type = type_of(trial);
  const std::string bytes = from_hex(vector.hex);
  std::uint64_t count = std::max(vector.values.size(), vector.inputs.size());
  if (count == 0) {
    count = vector.shape.empty() ? bytes.size() * 8 / type.bits : vector.shape.front();
  }
  const TensorInfo tensor = tensor_of(type, count, bytes);
  apply_all_rules(trial.vocabulary, tensor);
  if (!vector.values.empty() && type.to_f32) {
    expect_values(all_values(trial.context, tensor), vector.values);
  }
  if (!vector.inputs.empty() && type.from_f32) {
    expect_bytes("the elements", encode(type, vector.inputs), bytes);
  }
}

// A value that the type holds must round to itself.
void try_round_trip(const Trial& trial, const ElementType& type) {
  constexpr std::size_t count = 10'001;
  const TensorInfo once = tensor_of(type, count, encode(type, sample_weights(count)));
  apply_all_rules(trial.vocabulary, once);
  const std::vector<float> values = all_values(trial.context, once);
  const std::vector<float> again =
      all_values(trial.context, tensor_of(type, count, encode(type, values)));
  std::vector<float> expected = values;
  for (std::size_t i = 0; i < count; ++i) {
    expected[i] = values[i] == again[i] ? again[i] : values[i];  // the sign of a zero may go
  }
  expect_values(again, expected);
  expect_ranges(trial.context, once, values);
}

}  // namespace

void try_type(Trial& trial) {
  trial.check_vectors([&](const KnownAnswer& vector) { try_vector(trial, vector); });
  if (const ElementType type = type_of(trial); type.to_f32 && type.from_f32) {
    trial.check("round trip, with ranges on many threads", [&] { try_round_trip(trial, type); });
  }
}

}  // namespace zt
