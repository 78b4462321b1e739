// A layout's rules about attributes.
#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "profiles/rules.hpp"
#include "profiles/verdict.hpp"

namespace zt {
namespace {

struct KindRule {
  std::string_view phrase;
  bool (*holds)(const Value&);
};

// Indexed by AttributeSpec::Kind.
constexpr std::array<KindRule, 8> kind_rules = {{
    {"anything", [](const Value&) { return true; }},
    {"an unsigned integer", [](const Value& value) { return value.as_unsigned().has_value(); }},
    {"a 64-bit integer", [](const Value& value) { return value.as_signed().has_value(); }},
    {"a number", [](const Value& value) { return value.as_double().has_value(); }},
    {"true or false", [](const Value& value) { return value.as_bool().has_value(); }},
    {"text", [](const Value& value) { return value.is_text(); }},
    {"an array", [](const Value& value) { return value.is_array(); }},
    {"a map", [](const Value& value) { return value.is_map(); }},
}};

std::string show(const Value& value) {
  constexpr std::size_t longest = 60;
  const std::string text = to_json(value, {.ascii = true});
  return text.size() <= longest ? text : text.substr(0, longest) + "...";
}

// What the value should be and is not; empty if it is right.
std::string unmet(const AttributeSpec& spec, const Value& value) {
  const KindRule& kind = kind_rules.at(static_cast<std::size_t>(spec.kind));
  if (!kind.holds(value)) {
    return std::string(kind.phrase);
  }
  const auto equals = [&](const Value& choice) { return choice.equivalent(value); };
  if (!spec.choices.empty() && std::ranges::none_of(spec.choices, equals)) {
    std::vector<std::string> choices(spec.choices.size());
    std::ranges::transform(spec.choices, choices.begin(), show);
    return (choices.size() > 1 ? "one of " : "") + join(choices);
  }
  if (spec.minimum && !(value.as_double() >= static_cast<double>(*spec.minimum))) {
    return fmt::format("at least {}", *spec.minimum);
  }
  return {};
}

void check_map(const Profile& layout, const std::vector<AttributeSpec>& specs, const Value& map,
               std::string_view prefix) {
  for (const AttributeSpec& spec : specs) {
    const Value* value = map.find(spec.name);
    if (value == nullptr && spec.may_be_absent) {
      continue;
    }
    if (value == nullptr) {
      reject_under(layout_rule, layout,
                   fmt::format("the attribute '{}{}' is missing", prefix, spec.name));
    }
    if (const std::string wanted = unmet(spec, *value); !wanted.empty()) {
      reject_under(layout_rule, layout,
                   fmt::format("the attribute '{}{}' is {}, but must be {}", prefix, spec.name,
                               show(*value), wanted));
    }
    if (!spec.keys.empty()) {
      check_map(layout, spec.keys, *value, fmt::format("{}{}.", prefix, spec.name));
    }
  }
}

}  // namespace

void check_attributes(const Profile& layout, const Value& attributes) {
  check_map(layout, layout.layout().attributes, attributes, {});
}

Value fixed_attributes(const Vocabulary& vocabulary, std::string_view layout) {
  std::vector<Value::Entry> entries;
  if (const Profile* profile = find_profile(vocabulary, ProfileKind::Layout, layout)) {
    for (const AttributeSpec& spec : profile->layout().attributes) {
      if (spec.choices.size() == 1 && !spec.may_be_absent) {
        entries.emplace_back(spec.name, spec.choices.front());
      }
    }
  }
  return Value::map(std::move(entries));
}

}  // namespace zt
