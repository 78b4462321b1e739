#include "safetensors/index.hpp"

#include "safetensors/format.hpp"
#include "safetensors/json_style.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::safetensors {
namespace {

using sdk::Value;

constexpr const char* usual_content = R"({"metadata":{"total_size":0},"weight_map":null})";

JsonStyle usual_style() {
  return {.colon = ": ", .newline = "\n", .indent = "  ", .tail = "\n", .ascii = true};
}

Value named(const Totals& totals) {
  return Value::map({{"total_size", Value::integer(totals.bytes)},
                     {"total_parameters", Value::integer(totals.elements)}});
}

// Adds the key at the end if the map lacks it.
Value replaced(const Value& map, std::string_view key, const Value& value) {
  Value::Entries entries = sdk::entries_of(map);
  for (auto& entry : entries) {
    entry.second = entry.first == key ? value : entry.second;
  }
  if (!map.contains(key)) {
    entries.emplace_back(key, value);
  }
  return Value::map(entries);
}

// Writers count in their own ways: with headers, or with tied weights twice. Such a total stands
// for as long as the true one has not changed; any other is counted anew.
Value with_totals(Value content, const Totals& totals, const Value& earlier) {
  for (const auto& [key, total] : sdk::entries_of(named(totals))) {
    const Value metadata = content["metadata"];
    const bool stands = earlier[key].is_integer() && earlier[key].view().bits == total.view().bits;
    if (metadata.contains(key) && !stands) {
      content = replaced(content, "metadata", replaced(metadata, key, total));
    }
  }
  return content;
}

}  // namespace

void Totals::add(const sdk::Tensor& tensor) {
  bytes += tensor.parts.empty() ? 0 : tensor.parts.front().length;
  elements += sdk::element_count(tensor.shape).value_or(0);
}

Value describe_index(const common::WeightIndex& index, const Totals& totals) {
  Value::Entries hints = {{hint::name, Value::text(index.name)}};
  if (index.content.is_null()) {
    return Value::map(hints);
  }
  Value::Entries misstated;
  for (const auto& [key, total] : sdk::entries_of(named(totals))) {
    if (const Value stated = index.content["metadata"][key]; !stated.is_null() && stated != total) {
      misstated.emplace_back(key, total);
    }
  }
  const Value blank = replaced(index.content, "weight_map", {});
  hints.emplace_back(hint::content, Value::text(blank.to_json(ZT_JSON_TAGGED)));
  hints.emplace_back(hint::totals, sdk::hint_map(misstated));
  hints.emplace_back(hint::style, JsonStyle::of(index.text, usual_style()).to_hint(usual_style()));
  return sdk::hint_map(hints);
}

std::string serialize_index(const sdk::Job& job, const Value::Entries& weight_map,
                            const Totals& totals, const Value& hints) {
  const JsonStyle style = JsonStyle::from_hint(hints[hint::style], usual_style());
  const Value blank = job.parse_json(sdk::text_or(hints[hint::content], usual_content));
  const Value content = with_totals(blank, totals, hints[hint::totals]);
  return style.apply(style.serialize(replaced(content, "weight_map", Value::map(weight_map))));
}

}  // namespace zt::safetensors
