#include "safetensors/components.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "common/components.hpp"
#include "common/refusals.hpp"
#include "safetensors/format.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::safetensors {
namespace {

using sdk::Value;
namespace names = common::component_hint;

// Its value is the JSON {"components": [...], "tensors": {NAME: hint}}, in the tensors' order.
constexpr std::string_view note_key = "ztconvert.components";
constexpr const char* note_tensors = "tensors";

// The one with the longest folder that `name` starts with, or null.
Component* owner_of(std::vector<Component>& components, std::string_view name) {
  Component* owner = nullptr;
  for (Component& each : components) {
    if (name.starts_with(each.folder) &&
        (owner == nullptr || each.folder.size() > owner->folder.size())) {
      owner = &each;
    }
  }
  return owner;
}

Component empty_component(const Value& hints) {
  Component component{sdk::text_or(hints[names::folder], ""), {}};
  component.model.homecoming = !hints.contains(names::stem);
  const Value name = Value::text(sdk::concat(sdk::text_or(hints[names::stem], ""), extension));
  component.model.origin =
      component.model.homecoming
          ? hints[names::entry]
          : Value::map({{hint::files, Value::array({Value::map({{hint::name, name}})})}});
  return component;
}

void deal_tensors(const sdk::Model& model, std::vector<Component>& components) {
  for (std::size_t i = 0; i < model.tensors.size(); ++i) {
    const sdk::Tensor& tensor = model.tensors[i];
    Component* owner = owner_of(components, tensor.name);
    if (owner == nullptr) {
      common::refuse_tensor(
          tensor, {"rename", "OLD=FOLDER/NEW"}, "the model has subfolders, such as '",
          components.front().folder,
          "', and its name starts with none of them; write one file, or rename it");
    }
    owner->positions.push_back(i);
    owner->model.tensors.emplace_back(tensor).name.erase(0, owner->folder.size());
  }
}

// Each gets the attributes that it had. A new one goes to the model whose folder it starts with, or
// else to all.
void deal_attributes(const sdk::Model& model, const Value& hints,
                     std::vector<Component>& components) {
  std::vector<Value::Entries> dealt(components.size());
  std::set<std::string> placed;
  const bool has_subfolders = std::ranges::any_of(components, [](const Component& each) {
    return !each.folder.empty() && !each.positions.empty();
  });
  for (std::size_t i = 0; i < components.size(); ++i) {
    for (const std::string& key : sdk::names_in(hints.item(i)[names::keys])) {
      const std::string own = common::key_in_whole(components[i].folder, key);
      const std::string& whole =
          model.attributes.contains(own) || common::is_files_key(key) ? own : key;
      if (model.attributes.contains(whole)) {
        dealt[i].emplace_back(key, model.attributes[whole]);
        placed.insert(whole);
      }
    }
  }
  for (const auto& [key, value] : sdk::entries_of(model.attributes)) {
    const Component* owner = owner_of(components, key);
    const bool for_all = owner == nullptr || owner->folder.empty();
    for (std::size_t i = 0; i < components.size() && !placed.contains(key); ++i) {
      const std::string name = has_subfolders && key == common::origin_key
                                   ? std::string(common::folders_origin_key)
                                   : key.substr(for_all ? 0 : owner->folder.size());
      if ((for_all || owner == &components[i]) &&
          std::ranges::count(dealt[i], name, &Value::Entries::value_type::first) == 0) {
        dealt[i].emplace_back(name, value);
      }
    }
  }
  for (std::size_t i = 0; i < components.size(); ++i) {
    components[i].model.attributes = Value::map(dealt[i]);
  }
}

}  // namespace

bool has_components(const sdk::Model& model) { return model.origin[names::all].size() != 0; }

std::vector<Component> split_components(const sdk::Model& model) {
  const Value hints = model.origin[names::all];
  std::vector<Component> components;
  components.reserve(hints.size());
  for (std::size_t i = 0; i < hints.size(); ++i) {
    components.push_back(empty_component(hints.item(i)));
  }
  if (std::ranges::none_of(model.tensors, [&](const sdk::Tensor& tensor) {
        return owner_of(components, tensor.name) != nullptr;
      })) {
    components = {Component{}};  // one model that was taken out of the rest
  }
  deal_tensors(model, components);
  deal_attributes(model, hints, components);
  std::erase_if(components, [&](const Component& each) {
    return each.positions.empty() && !model.tensors.empty();
  });
  return components;
}

sdk::Model with_component_note(const sdk::Model& model) {
  sdk::Model whole = model;
  Value::Entries hints;
  for (sdk::Tensor& tensor : whole.tensors) {
    hints.emplace_back(tensor.name, std::exchange(tensor.origin, {}));
  }
  const Value note =
      Value::map({{names::all, model.origin[names::all]}, {note_tensors, Value::map(hints)}});
  Value::Entries attributes = sdk::entries_of(model.attributes);
  attributes.emplace_back(note_key, Value::text(note.to_json(ZT_JSON_TAGGED)));
  whole.attributes = Value::map(attributes);
  whole.origin = {};
  return whole;
}

Value take_component_note(const sdk::Job& job, Value& attributes) {
  const Value text = attributes[note_key];
  if (text.is_null()) {
    return {};
  }
  Value note;
  try {
    note = job.parse_json(text.as_text(), ZT_JSON_TAGGED);
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_MALFORMED) {
      throw;
    }
  }
  if (note[names::all].size() == 0) {
    return {};  // it stays an attribute like any other
  }
  Value::Entries rest = sdk::entries_of(attributes);
  std::erase_if(rest, [](const auto& entry) { return entry.first == note_key; });
  attributes = Value::map(rest);
  return note;
}

Value apply_component_note(const Value& note, std::vector<sdk::Tensor>& tensors) {
  const Value hints = note[note_tensors];
  std::unordered_map<std::string, std::size_t> ranks;
  for (const auto& entry : sdk::entries_of(hints)) {
    ranks.emplace(entry.first, ranks.size());
  }
  std::vector<std::pair<std::size_t, std::size_t>> order;
  for (sdk::Tensor& tensor : tensors) {
    const auto rank = ranks.find(tensor.name);
    order.emplace_back(rank != ranks.end() ? rank->second : SIZE_MAX, order.size());
    tensor.origin = hints[tensor.name];
  }
  std::ranges::sort(order);
  std::vector<sdk::Tensor> unsorted = std::exchange(tensors, {});
  for (const auto& entry : order) {
    tensors.push_back(std::move(unsorted[entry.second]));
  }
  return Value::map({{names::all, note[names::all]}});
}

}  // namespace zt::safetensors
