// Vocabulary::check: the one validator of every layout and logical type.
#include <array>

#include "base/part.hpp"
#include "base/text.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"

namespace zt {
namespace {

using AttributeSpec = registry::Attribute;

struct KindRule {
  std::string_view phrase;
  bool (*holds)(const Value&);
};

// Indexed by AttributeSpec::Kind.
constexpr std::array<KindRule, AttributeSpec::Kind_ARRAYSIZE> kind_rules = {{
    {"anything", [](const Value&) { return true; }},
    {"an unsigned integer", [](const Value& value) { return value.as_unsigned().has_value(); }},
    {"a 64-bit integer", [](const Value& value) { return value.as_signed().has_value(); }},
    {"a number", [](const Value& value) { return value.as_double().has_value(); }},
    {"true or false", [](const Value& value) { return value.as_bool().has_value(); }},
    {"text", [](const Value& value) { return value.is_text(); }},
    {"an array", [](const Value& value) { return value.is_array(); }},
    {"a map", [](const Value& value) { return value.is_map(); }},
}};

// The only values that it may have; none if any will do.
std::vector<Value> choices_of(const AttributeSpec& spec) {
  auto choices = map_to_vector(spec.integer(), [](auto item) { return Value::integer(item); });
  choices.insert(choices.end(), spec.text().begin(), spec.text().end());
  return choices;
}

// What the value should be and is not; empty if it is right.
std::string unmet(const AttributeSpec& spec, const Value& value) {
  const KindRule& kind = kind_rules.at(spec.kind());
  if (!kind.holds(value)) {
    return std::string(kind.phrase);
  }
  const std::vector<Value> choices = choices_of(spec);
  const auto equals = [&](const Value& choice) { return choice.equivalent(value); };
  if (!choices.empty() && std::ranges::none_of(choices, equals)) {
    return (choices.size() > 1 ? "one of " : "") + join(map_to_vector(choices, abridged_json));
  }
  if (spec.has_minimum() && !(value.as_double() >= static_cast<double>(spec.minimum()))) {
    return fmt::format("at least {}", spec.minimum());
  }
  return {};
}

void check_storage_type(const Vocabulary& vocabulary, const PartInfo& part) {
  const Profile* type = find_profile(vocabulary, PluginKind::Type, part.type);
  if (type != nullptr && type->type().dtype != part.dtype) {
    reject_under("Schema", *type, "the part '{}' has the dtype {}, but must have {}", part.name,
                 to_string(part.dtype), to_string(type->type().dtype));
  }
}

// Applies a layout's descriptor, and then its code, to one tensor.
struct LayoutCheck {
  void run() const {
    check_shape();
    check_part_names();
    check_map(layout.attributes(), tensor.attributes, {});
    for (const PartInfo& part : tensor.parts) {
      check_types(*find_named(layout.parts(), part.name), part);
    }
    for (const PartInfo& part : tensor.parts) {
      check_length(*find_named(layout.parts(), part.name), part);
    }
    if (profile.has("metadata_rules")) {
      const zt_layout code = *profile.with(&zt_layout::check);
      // Metadata rules run on open, where nothing may be read, not even to learn a granule.
      TensorInfo bare = tensor;
      std::ranges::transform(bare.parts, bare.parts.begin(), without_bytes);
      check_rule_result(layout_rule, profile,
                        code.check(code.self, bridge::ExportedTensor(bare).get()));
    }
  }

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) const {
    reject_under(layout_rule, profile, cause, std::forward<Args>(args)...);
  }

  void check_shape() const {
    const Checked count = element_count(tensor.shape);
    if (!count) {
      reject("Shape", "the product of its shape does not fit in 64 bits");
    }
    const std::size_t rank = tensor.shape.size();
    if (rank < layout.min_rank()) {
      refuse("its rank is {}, but must be at least {}", rank, layout.min_rank());
    }
    if (layout.has_max_rank() && rank > layout.max_rank()) {
      refuse("its rank is {}, but must be at most {}", rank, layout.max_rank());
    }
    if (const std::uint64_t axis = row_axis(layout, tensor);
        axis >= std::max<std::size_t>(rank, 1)) {
      refuse("the attribute '{}' is {}, but must be below the rank, {}", layout.axis_attribute(),
             axis, rank);
    }
    const bool by_row = !layout.blocks_cross_rows() && rank != 0;
    const std::uint64_t run = by_row ? tensor.shape.back() : *count;
    if (layout.block_elements() != 0 && run % layout.block_elements() != 0) {
      refuse("its {} is {}, but must be a multiple of the block's {} elements",
             by_row ? "last dimension" : "element count", run, layout.block_elements());
    }
  }

  void check_map(const google::protobuf::RepeatedPtrField<AttributeSpec>& specs, const Value& map,
                 std::string_view prefix) const {
    for (const AttributeSpec& spec : specs) {
      const Value* value = map.find(spec.name());
      if (value == nullptr && spec.may_be_absent()) {
        continue;
      }
      if (value == nullptr) {
        refuse("the attribute '{}{}' is missing", prefix, spec.name());
      }
      if (const std::string wanted = unmet(spec, *value); !wanted.empty()) {
        refuse("the attribute '{}{}' is {}, but must be {}", prefix, spec.name(),
               abridged_json(*value), wanted);
      }
      if (!spec.keys().empty()) {
        check_map(spec.keys(), *value, fmt::format("{}{}.", prefix, spec.name()));
      }
    }
  }

  void check_part_names() const {
    for (const PartSpec& spec : layout.parts()) {
      if (!spec.may_be_absent() && find_part(tensor, spec.name()) == nullptr) {
        refuse("the part '{}' is missing", spec.name());
      }
    }
    for (const PartInfo& part : tensor.parts) {
      if (find_named(layout.parts(), part.name) == nullptr) {
        refuse("it has a part '{}', which the layout does not", part.name);
      }
    }
  }

  void check_types(const PartSpec& spec, const PartInfo& part) const {
    const auto& dtypes = spec.dtype();
    if (dtypes.empty()) {
      return;
    }
    if (std::ranges::count(dtypes, to_string(part.dtype)) == 0) {
      refuse("the part '{}' has the dtype {}, but must have {}{}", part.name, to_string(part.dtype),
             dtypes.size() > 1 ? "one of " : "", join(std::vector(dtypes.begin(), dtypes.end())));
    }
    if (part.type != spec.type()) {
      const auto show = [](const std::string& type) { return type.empty() ? "none" : type; };
      refuse("the part '{}' has the logical type {}, but must have {}", part.name, show(part.type),
             show(spec.type()));
    }
  }

  void check_length(const PartSpec& spec, const PartInfo& part) const {
    if (!counted_by(spec).empty() && !value_count(layout, tensor, part)) {
      refuse("the length of the part '{}' is no whole number of {}", counted_by(spec),
             spec.has_per_index_in() ? "indices" : "coordinates");
    }
    const auto bands =
        spec.by_row().exact() ? bands_of(vocabulary, layout, tensor, part) : std::nullopt;
    if (bands && !bands->misfit.empty()) {
      refuse("the part '{}' has {}", part.name, bands->misfit);
    }
    const Checked expected = described_length(vocabulary, layout, tensor, part);
    if (expected && (expected != part.length || expected == UINT64_MAX)) {
      // The specification gives the core layout's size equation a rule of its own.
      reject_under(profile.id() == "dense" ? "DenseSize" : layout_rule, profile,
                   "the part '{}' has {} bytes, but must have {}", part.name, part.length,
                   expected != UINT64_MAX ? std::to_string(*expected) : "over 2^64");
    }
  }

  const Vocabulary& vocabulary;
  const Profile& profile;
  const TensorInfo& tensor;
  const LayoutSpec& layout = profile.layout();
};

}  // namespace

Value fixed_attributes(const Vocabulary& vocabulary, std::string_view layout) {
  std::vector<Value::Entry> entries;
  if (const Profile* profile = find_profile(vocabulary, PluginKind::Layout, layout)) {
    for (const AttributeSpec& spec : profile->layout().attributes()) {
      if (const auto choices = choices_of(spec); choices.size() == 1 && !spec.may_be_absent()) {
        entries.emplace_back(spec.name(), choices.front());
      }
    }
  }
  return Value::map(std::move(entries));
}

void Vocabulary::check(const TensorInfo& tensor) const {
  if (!tensor.unreadable.empty()) {
    return;
  }
  in_tensor(tensor.name, [&] {
    for (const PartInfo& part : tensor.parts) {
      check_storage_type(*this, part);
    }
    if (const Profile* layout = find_profile(*this, PluginKind::Layout, tensor.layout)) {
      LayoutCheck{*this, *layout, tensor}.run();
    }
  });
}

}  // namespace zt
