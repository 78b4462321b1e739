// What the rules have in common: one form of refusal, whoever wrote the rule, and element counts.
#pragma once

#include "base/checked.hpp"
#include "profiles/profile.hpp"

namespace zt {

inline constexpr std::string_view layout_rule = "LayoutRule";
inline constexpr std::string_view layout_data = "LayoutData";

// Malformed: "it breaks a rule of ID: CAUSE".
[[noreturn]] void reject_under(std::string_view rule, const Profile& profile,
                               std::string_view cause);
// Throws what a rule's callback returned: a refusal as above, and any other failure as it is.
void judge(std::string_view rule, const Profile& profile, zt_error* error);

// How many values a part holds, where its descriptor says. The tensor has the parts that it needs.
Checked value_count(const TensorInfo& tensor, const PartSpec& spec);
// Null if the layout has no such part.
const PartSpec* find_spec(const LayoutSpec& layout, std::string_view part);

// Refuses attributes that are missing, of the wrong kind or out of range.
void check_attributes(const Profile& layout, const Value& attributes);

}  // namespace zt
