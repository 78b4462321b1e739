// Data rules, and what all rules share. Vocabulary::check has the metadata rules, which come first.
#pragma once

#include "base/fail.hpp"
#include "profiles/profile.hpp"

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

inline constexpr std::string_view layout_rule = "LayoutRule";
inline constexpr std::string_view layout_data = "LayoutData";

// Malformed: "it breaks a rule of ID: CAUSE".
template <class... Args>
[[noreturn]] void reject_under(std::string_view rule, const Profile& profile,
                               fmt::format_string<Args...> cause, Args&&... args) {
  reject(rule, "it breaks a rule of {}: {}", profile.id(),
         fmt::format(cause, std::forward<Args>(args)...));
}
// Throws what a rule's callback returned: a refusal as above, and any other failure as it is.
void check_rule_result(std::string_view rule, const Profile& profile, zt_error* error);

}  // namespace zt
