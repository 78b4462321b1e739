#include "safetensors/header_writer.hpp"

#include <algorithm>

#include "safetensors/format.hpp"
#include "safetensors/json_style.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::safetensors {
namespace {

using sdk::Value;

constexpr std::uint64_t most_padding = 4U << 20;

std::uint64_t spaces_to_align(std::uint64_t text_size, std::uint64_t alignment) {
  return (alignment - ((length_bytes + text_size) % alignment)) % alignment;
}

void describe_padding(std::uint64_t text_size, std::uint64_t spaces, Value::Entries& hints) {
  if (spaces == spaces_to_align(text_size, header_alignment)) {
    return;
  }
  for (std::uint64_t alignment = 1; alignment <= most_padding; alignment *= 2) {
    if (spaces == spaces_to_align(text_size, alignment)) {
      hints.emplace_back(hint::alignment, Value::integer(alignment));
      return;
    }
  }
  hints.emplace_back(hint::spaces, Value::integer(spaces));
}

std::uint64_t padding(std::uint64_t text_size, const Value& hints) {
  const std::uint64_t alignment = sdk::number_or(hints[hint::alignment], header_alignment);
  const std::uint64_t usual =
      spaces_to_align(text_size, std::clamp<std::uint64_t>(alignment, 1, most_padding));
  return std::min(sdk::number_or(hints[hint::spaces], usual), most_padding);
}

void describe_metadata(const Value& content, Value::Entries& hints) {
  if (!content.contains(metadata_key)) {
    return;
  }
  if (const Value metadata = content[metadata_key]; metadata.size() == 0) {
    hints.emplace_back(hint::metadata, Value::text(metadata.to_json()));
  }
  std::size_t position = 0;
  while (content.key(position).as_text() != metadata_key) {
    ++position;
  }
  if (position != 0) {
    hints.emplace_back(hint::metadata_at, position + 1 == content.size()
                                              ? Value::boolean(true)
                                              : Value::integer(position));
  }
}

// Judged on the first tensor.
void describe_fields(const Value& content, Value::Entries& hints) {
  const bool metadata_first = content.size() != 0 && content.key(0).as_text() == metadata_key;
  std::vector<std::string> names;
  for (const auto& field : sdk::entries_of(content.item(metadata_first ? 1 : 0))) {
    if (std::find(fields.begin(), fields.end(), field.first) != fields.end()) {
      names.push_back(field.first);
    }
  }
  if (!std::equal(names.begin(), names.end(), fields.begin())) {
    hints.emplace_back(hint::fields, sdk::hint_names(names));
  }
}

std::vector<std::string> field_order(const Value& hints) {
  std::vector<std::string> names = sdk::names_in(hints[hint::fields]);
  if (!std::is_permutation(names.begin(), names.end(), fields.begin(), fields.end())) {
    names.assign(fields.begin(), fields.end());
  }
  return names;
}

std::string join(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    text += text.empty() ? "" : ",";
    text += item;
  }
  return text;
}

std::string serialize_field(const HeaderEntry& entry, std::string_view field) {
  if (field == "dtype") {
    return Value::text(entry.dtype).to_json();
  }
  const std::vector<std::uint64_t> span = {entry.begin,
                                           entry.begin + entry.tensor->parts.front().length};
  std::vector<std::string> numbers;
  for (const std::uint64_t number : field == "shape" ? entry.tensor->shape : span) {
    numbers.push_back(std::to_string(number));
  }
  return sdk::concat("[", join(numbers), "]");
}

// Empty if the header is to have no such member.
std::string serialize_metadata(const Value::Entries& metadata, const JsonStyle& style,
                               const Value& hints) {
  if (!metadata.empty()) {
    return style.serialize(Value::map(metadata));
  }
  const std::string stated = sdk::text_or(hints[hint::metadata], "");
  return stated == "{}" || stated == "null" ? stated : "";
}

}  // namespace

Value::Entries describe_formatting(std::string_view text, const Value& content) {
  const std::string_view unpadded = text.substr(0, text.find_last_not_of(' ') + 1);
  Value::Entries hints = {{hint::style, JsonStyle::of(unpadded, {}).to_hint({})}};
  describe_padding(unpadded.size(), text.size() - unpadded.size(), hints);
  describe_metadata(content, hints);
  describe_fields(content, hints);
  return hints;
}

std::string serialize_header(const Value::Entries& metadata, std::span<const HeaderEntry> entries,
                             const Value& hints) {
  JsonStyle style = JsonStyle::from_hint(hints[hint::style], {});
  style.marked = false;
  const std::vector<std::string> order = field_order(hints);

  std::vector<std::string> members;
  std::vector<std::string> values(order.size());
  for (const HeaderEntry& entry : entries) {
    std::transform(order.begin(), order.end(), values.begin(), [&](const std::string& field) {
      return sdk::concat("\"", field, "\":", serialize_field(entry, field));
    });
    members.push_back(
        sdk::concat(style.serialize(Value::text(entry.tensor->name)), ":{", join(values), "}"));
  }
  if (const std::string serialized = serialize_metadata(metadata, style, hints);
      !serialized.empty()) {
    const Value position = hints[hint::metadata_at];
    const auto before = std::min<std::uint64_t>(
        sdk::is_set(position) ? UINT64_MAX : sdk::number_or(position, 0), members.size());
    members.insert(members.begin() + static_cast<std::ptrdiff_t>(before),
                   sdk::concat("\"", metadata_key, "\":", serialized));
  }

  std::string text = style.apply(sdk::concat("{", join(members), "}"));
  text.append(padding(text.size(), hints), ' ');
  const auto length = std::bit_cast<std::array<char, length_bytes>>(std::uint64_t{text.size()});
  text.insert(text.begin(), length.begin(), length.end());
  return text;
}

}  // namespace zt::safetensors
