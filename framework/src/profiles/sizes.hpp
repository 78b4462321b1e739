// How long a descriptor says that a tensor's parts are, and where their rows lie.
#pragma once

#include "base/fail.hpp"
#include "profiles/profile.hpp"

namespace zt {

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
