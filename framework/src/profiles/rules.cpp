#include "profiles/rules.hpp"

#include <numeric>

#include "base/part.hpp"

namespace zt {
namespace {

// 0 if the last byte is full.
std::uint64_t last_byte_bits(const Profile& type, std::uint64_t count) {
  return count % 8 * type.type().bits % 8;
}

// For some bytes of a part that has `count` values in `length` bytes.
void check_values(const Profile& type, std::uint64_t count, std::uint64_t length,
                  std::uint64_t offset, ByteSpan bytes) {
  const std::uint64_t bits = type.type().bits;
  const std::uint64_t first = std::min(count, offset * 8 / bits);
  const std::uint64_t here = std::min(count - first, bytes.size() * 8 / bits);
  for (const auto& entry : type.code) {
    const auto slots =
        entry->has("data_rules") ? entry->load<zt_logical_type>() : zt_logical_type{};
    if (here != 0 && slots.check != nullptr) {
      check_rule_result(layout_data, type, slots.check(slots.self, bytes.data(), here));
    }
  }
  const std::uint64_t used = last_byte_bits(type, count);
  if (used != 0 && !bytes.empty() && offset + bytes.size() == length &&
      (bytes.back() >> used) != std::byte{0}) {
    reject_under(layout_data, type, "the spare bits after the last element must be zero");
  }
}

}  // namespace

void check_rule_result(std::string_view rule, const Profile& profile, zt_error* error) {
  try {
    bridge::check(error);
  } catch (const Error& failure) {
    const bool refusal =
        failure.kind() == ErrorKind::Malformed || failure.kind() == ErrorKind::InvalidInput;
    const bool from_a_read = !failure.path().empty() || failure.rule() == "Encoding";
    if (refusal && !from_a_read) {
      reject_under(rule, profile, "{}", failure.cause());
    }
    throw;
  }
}

bool interprets(const Vocabulary& vocabulary, const TensorInfo& tensor) {
  return find_profile(vocabulary, PluginKind::Layout, tensor.layout) != nullptr &&
         std::ranges::all_of(tensor.parts, [&](const PartInfo& part) {
           return part.type.empty() ||
                  find_profile(vocabulary, PluginKind::Type, part.type) != nullptr;
         });
}

void check_layout_data(const Vocabulary& vocabulary, const TensorInfo& tensor) {
  const Profile* layout = find_profile(vocabulary, PluginKind::Layout, tensor.layout);
  if (layout == nullptr || !layout->has("data_rules")) {
    return;
  }
  require_readable(tensor);
  const zt_layout code = *layout->with(&zt_layout::check_data);
  in_part(tensor, tensor.parts.at(0), [&] {
    check_rule_result(layout_data, *layout,
                      code.check_data(code.self, bridge::ExportedTensor(tensor).get()));
  });
}

ValueRule value_rule(const Vocabulary& vocabulary, const TensorInfo& tensor, const PartInfo& part) {
  const Profile* type = find_profile(vocabulary, PluginKind::Type, part.type);
  if (type == nullptr) {
    return {};
  }
  const std::uint64_t bits = type->type().bits;
  const std::uint64_t most = (part.length / bits * 8) + (part.length % bits * 8 / bits);
  const Profile* layout = find_profile(vocabulary, PluginKind::Layout, tensor.layout);
  const Checked declared =
      layout != nullptr ? value_count(layout->layout(), tensor, part) : std::nullopt;
  const std::uint64_t count = declared.value_or(most);
  if (!type->has("data_rules") && last_byte_bits(*type, count) == 0) {
    return {};
  }
  // A copy of the profile shares its code, so the rule outlives the vocabulary.
  return {.check = std::bind_front(check_values, *type, count, part.length),
          .unit = std::lcm(bits, std::uint64_t{8}) / 8};
}

}  // namespace zt
