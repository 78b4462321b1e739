// What the self-tests of the three kinds of profile share.
#pragma once

#include "base/fail.hpp"
#include "compute/values.hpp"
#include "kit/tool/self_test.hpp"
#include "kit/tool/self_test/known_answers.hpp"
#include "profiles/profile.hpp"

namespace zt {

struct Trial {
  // Records whether `body` throws.
  void check(std::string name, const std::function<void()>& body);
  // Runs `body` for each vector, and records whether it was refused exactly if it breaks a rule.
  void check_vectors(const std::function<void(const KnownAnswer&)>& body);

  const Context& context;
  const Vocabulary& vocabulary;
  const Profile& profile;
  std::vector<ProfileFinding> findings{};
};

// Each is defined in the file of its name.
void try_layout(Trial& trial);
void try_type(Trial& trial);
void try_encoding(Trial& trial);

// From its first valid vector, or else quantized; nothing without either.
std::optional<TensorInfo> sample_tensor(const Context& context, std::string_view layout);

std::string from_hex(std::string_view hex);
// `part` over a copy of the bytes.
PartInfo holding(PartInfo part, std::string bytes);
std::string bytes_of(const TensorInfo& tensor, const PartInfo& part);
std::shared_ptr<const TensorInfo> dense_f32(std::vector<std::uint64_t> shape,
                                            std::span<const float> values);
// Bell-shaped like weights, and the same on every call.
std::vector<float> sample_weights(std::size_t count);

// The metadata, data and value rules.
void apply_all_rules(const Vocabulary& vocabulary, const TensorInfo& tensor);
std::vector<float> all_values(const Context& context, const TensorInfo& tensor);

// These throw, saying where the difference is.
void expect_bytes(std::string_view what, std::string_view found, std::string_view expected);
void expect_values(std::span<const float> found, std::span<const float> expected);
// `read` must give the ranges of `whole`, whichever are asked for, from many threads at once.
void expect_ranges(ByteSpan whole, std::size_t unit,
                   const std::function<void(std::uint64_t offset, MutableByteSpan)>& read);
void expect_ranges(const Context& context, const TensorInfo& tensor, std::span<const float> whole);

}  // namespace zt
