#include "profiles/verdict.hpp"

#include "base/fail.hpp"
#include "base/part.hpp"
#include "bridge/marshal.hpp"

namespace zt {

void reject_under(std::string_view rule, const Profile& profile, std::string_view cause) {
  reject(rule, "it breaks a rule of {}: {}", profile.id(), cause);
}

void judge(std::string_view rule, const Profile& profile, zt_error* error) {
  try {
    bridge::check(error);
  } catch (const Error& failure) {
    const bool refusal =
        failure.kind() == ErrorKind::Malformed || failure.kind() == ErrorKind::InvalidInput;
    const bool from_a_read = !failure.path().empty() || failure.rule() == "Encoding";
    if (refusal && !from_a_read) {
      reject_under(rule, profile, failure.cause());
    }
    throw;
  }
}

Checked value_count(const TensorInfo& tensor, const PartSpec& spec) {
  if (spec.length == PartSpec::Length::Element) {
    return element_count(tensor.shape);
  }
  if (spec.counted_by.empty()) {
    return std::nullopt;
  }
  const PartInfo& counter = *find_part(tensor, spec.counted_by);
  const std::uint64_t each = spec.length == PartSpec::Length::Index ? 1 : tensor.shape.size();
  const std::uint64_t bytes = each * width(counter.dtype);
  return bytes != 0 && counter.length % bytes == 0 ? Checked(counter.length / bytes) : std::nullopt;
}

const PartSpec* find_spec(const LayoutSpec& layout, std::string_view part) {
  const auto found = std::ranges::find(layout.parts, part, &PartSpec::name);
  return found != layout.parts.end() ? &*found : nullptr;
}

}  // namespace zt
