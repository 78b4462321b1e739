// What profiles say of a tensor: its data rules, how long its parts are, and where their rows lie.
// Vocabulary::check has the metadata rules, which come first.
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

// How a part follows the elements. They are matrices, and each is cut into bands.
struct Bands {
  std::uint64_t matrix = 1;  // elements, like the next
  std::uint64_t band = 1;
  Checked bytes = 0;           // of a band; nothing if that overflows
  Checked last_bytes = bytes;  // of a matrix's last, which may be short
  // The elements, such as a row, that may move within a band, whose bytes they share; or 0.
  std::uint64_t shared_by = 0;
  std::string misfit{};  // why a rule that is `exact` does not hold

  Checked matrix_bytes() const {
    return checked_add(checked_mul((matrix - 1) / band, bytes), last_bytes);
  }
};

inline std::uint64_t row_length(const TensorInfo& tensor) {
  return tensor.shape.empty() ? 1 : tensor.shape.back();
}
// The dimension along which rows run. It may be past the rank.
std::uint64_t row_axis(const LayoutSpec& layout, const TensorInfo& tensor);
// For a part that is `by_row`. Nothing if its logical type is needed, and unknown.
std::optional<Bands> bands_of(const Vocabulary& vocabulary, const LayoutSpec& layout,
                              const TensorInfo& tensor, const PartInfo& part);
// With its first dtype, and no length.
PartInfo usual_part(const PartSpec& spec);
// How many values a part holds, where its descriptor says. The tensor has the parts that it needs.
Checked value_count(const LayoutSpec& layout, const TensorInfo& tensor, const PartInfo& part);
// Nothing if the descriptor leaves it open, and UINT64_MAX if it overflows.
Checked described_length(const Vocabulary& vocabulary, const LayoutSpec& layout,
                         const TensorInfo& tensor, const PartInfo& part);
// As zt_job_api.describe_parts.
std::vector<PartInfo> describe_parts(const Vocabulary& vocabulary, TensorInfo tensor);
// Whether each row has bytes of its own in every part, as many as its length alone says.
bool locates_rows(const LayoutSpec& layout);

}  // namespace zt
