// What an edit means for config.json, and whether Transformers still loads the result.
#include <algorithm>

#include "common/shape_text.hpp"
#include "runtimes/common/architectures/config.hpp"
#include "runtimes/common/architectures/tensor_map.hpp"
#include "transformers/side_tensors.hpp"
#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

using architectures::config_name;
using sdk::Value;

constexpr std::string_view config_prefix = "config.";

// Empty for a key that is not the config's.
std::string path_in(const Value& config, const std::string& key) {
  if (key.starts_with(config_prefix)) {
    return key.substr(config_prefix.size());
  }
  for (const std::string& path : {key, "text_config." + key}) {
    if (architectures::has_path(config, path)) {
      return path;
    }
  }
  return {};
}

// A letter is missing, wrong or out of place. Short keys are too alike to tell.
bool is_one_typo(std::string_view a, std::string_view b) {
  if (std::min(a.size(), b.size()) < 6) {
    return false;
  }
  while (!a.empty() && !b.empty() && a.front() == b.front()) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  while (!a.empty() && !b.empty() && a.back() == b.back()) {
    a.remove_suffix(1);
    b.remove_suffix(1);
  }
  return std::max(a.size(), b.size()) == 1 ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

// `key` is no path of the config, so it would become an attribute, which Transformers never reads.
void refuse_near_miss(const Value& object, const std::string& prefix, const std::string& key) {
  for (const auto& [name, value] : sdk::entries_of(object)) {
    const std::string path = prefix + name;
    const bool lacks_prefix = key.find('_') != std::string::npos && name == key;
    if (lacks_prefix || is_one_typo(key, path) || is_one_typo(key, name)) {
      sdk::fail({"set", path + "=VALUE"}, ZT_ERROR_INVALID_INPUT, "config.json has no key '", key,
                "', but it has '", path, "'; a new key of that file is spelled config.", key);
    }
    if (value.is_map()) {
      refuse_near_miss(value, path + ".", key);
    }
  }
}

// Transformers refuses a whole number where its class has a float.
Value like(const Value& old, const Value& value, std::string_view path) {
  if (old.is_float() && value.is_integer()) {
    return Value::real(value.as_double());
  }
  const auto sort_of = [](const Value& of) {
    return architectures::is_number(of) ? zt_kind{ZT_KIND_FLOAT} : of.kind();
  };
  // Token ids may be one or a list.
  if (!old.is_null() && !value.is_null() && sort_of(old) != sort_of(value) &&
      !path.ends_with("_token_id")) {
    sdk::fail({"set", sdk::concat(config_prefix, path, ":TYPE=VALUE")}, ZT_ERROR_INVALID_INPUT,
              path, " is ", old.to_json(ZT_JSON_TAGGED), " in config.json, and ",
              value.to_json(ZT_JSON_TAGGED), " is of another type");
  }
  return value;
}

// Transformers reads the file first, and older releases only the setting.
void set_chat_template(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit,
                       std::string_view text) {
  constexpr std::string_view settings_name = "tokenizer_config.json";
  edit.set_attachment("chat_template.jinja", Value::bytes(sdk::as_bytes(text)));
  const Value settings = job.parse_json(source.attachment(job, settings_name).value_or("{}"));
  if (settings["chat_template"].is_text()) {
    architectures::write_json(
        edit, settings_name,
        architectures::with_path(settings, "chat_template", Value::text(text)));
  }
}

// Codes have other shapes than the values that they stand for, and may have another name.
void check_names(const architectures::Model& model) {
  for (const architectures::Mapping& mapping : architectures::mappings_of(model)) {
    for (const std::string& name : mapping.transformers) {
      if (!model.find(name) && !model.find(name + "_packed") && !model.find(name + "_blocks")) {
        sdk::fail(ZT_ERROR_MALFORMED, "the tensor '", name, "' is missing");
      }
    }
  }
}

bool is_about_the_model(const sdk::Error& error) {
  return error.kind == ZT_ERROR_MALFORMED || error.kind == ZT_ERROR_UNSUPPORTED ||
         error.kind == ZT_ERROR_INVALID_INPUT;
}

// Those of the lifted weights that the config's family has; none if that is unknown.
std::vector<std::pair<sdk::TensorHandle, architectures::Shape>> shapes_of_lifted(
    const sdk::Job& job, const sdk::Source& source) try {
  const architectures::Model model(job, source, architectures::Tensor::TRANSFORMERS);
  std::vector<std::pair<sdk::TensorHandle, architectures::Shape>> shapes;
  for (const architectures::Mapping& mapping : architectures::mappings_of(model)) {
    for (std::size_t i = 0; i < mapping.transformers.size(); ++i) {
      if (const auto tensor = model.find(mapping.transformers[i]);
          tensor && scaled::is_lifted(*tensor)) {
        shapes.emplace_back(tensor, mapping.steps.inputs()[i]);
      }
    }
  }
  return shapes;
} catch (const sdk::Error& error) {
  if (!is_about_the_model(error)) {
    throw;
  }
  return {};
}

// Why the tensors are not those of the config's family; empty if they are.
std::string find_misfit(const sdk::Job& job, const sdk::Source& source) {
  try {
    const architectures::Model model(job, source, architectures::Tensor::TRANSFORMERS);
    if (architectures::is_true(model.config()["quantization_config"])) {
      check_names(model);
    } else {
      architectures::check_tensors(model, architectures::mappings_of(model));
    }
    return {};
  } catch (const sdk::Error& error) {
    if (!is_about_the_model(error)) {
      throw;
    }
    return error.tensor.empty() ? error.cause : sdk::concat("'", error.tensor, "': ", error.cause);
  }
}

// It loads FP8 tensors that have scales, and others are carried.
void check_type(const sdk::Tensor& tensor, const sdk::Source& before, const sdk::Source& after) {
  const std::string& type = tensor.layout == "dense" ? tensor.parts.at(0).type : tensor.layout;
  if (type.empty() || after.find(tensor.name + "_scale") ||
      after.find(tensor.name + "_scale_inv")) {
    return;
  }
  const sdk::TensorHandle old = before.find(tensor.name);
  const bool changed =
      old && (old->layout != tensor.layout || old->parts.at(0).type != tensor.parts.at(0).type);
  if (changed || tensor.layout != "dense") {
    sdk::fail(changed ? sdk::Remedy{"for", "none"} : sdk::Remedy{"dequantize", "bf16"},
              ZT_ERROR_UNSUPPORTED, "Transformers would not load '", tensor.name, "' as ", type);
  }
}

}  // namespace

void update_config_keys(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after,
                        const sdk::Edit& edit) {
  Value::Entries added = sdk::entries_of(after.attributes());
  std::erase_if(added,
                [&](const auto& entry) { return before.attributes().contains(entry.first); });
  Value config =
      !added.empty() && has_config(job, after) ? architectures::read_config(job, after) : Value();
  for (const auto& [key, value] : added) {
    if (const std::string path = config.is_map() ? path_in(config, key) : ""; !path.empty()) {
      const bool forced = key.starts_with(config_prefix);
      config = architectures::with_path(
          config, path, forced ? value : like(architectures::at_path(config, path), value, path));
      architectures::write_json(edit, config_name, config);
      edit.set_attribute(key, {});
    } else if (config.is_map() && key == "tokenizer.chat_template") {
      set_chat_template(job, after, edit, value.as_text(key));
      edit.set_attribute(key, {});
    } else if (config.is_map()) {
      refuse_near_miss(config, "", key);
    }
  }
}

void refuse_misfit(const sdk::Job& job, const sdk::Source& source) {
  std::optional<architectures::Model> model;
  try {
    model.emplace(job, source, architectures::Tensor::TRANSFORMERS);
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_UNSUPPORTED) {
      throw;
    }
    return;
  }
  architectures::check_tensors(*model, architectures::mappings_of(*model));
}

void check_lifted_shapes(const sdk::Job& job, const sdk::Source& source) {
  if (!has_config(job, source) || lifted_weights(source).empty()) {
    return;
  }
  for (const auto& [weight, shape] : shapes_of_lifted(job, source)) {
    if (weight->shape != shape) {
      sdk::fail_tensor(weight->name, ZT_ERROR_MALFORMED, "its quantization gives it the shape ",
                       common::shape_text(weight->shape), ", but the model's settings give it ",
                       common::shape_text(shape));
    }
  }
}

void check_edit(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after) {
  const std::vector<sdk::TensorHandle> tensors = after.tensors();
  for (const sdk::TensorHandle& tensor : tensors) {
    check_type(*tensor, before, after);
  }
  const auto name_of = [](const sdk::TensorHandle& tensor) {
    return std::string_view(tensor->name);
  };
  if (std::ranges::equal(before.tensors(), tensors, {}, name_of, name_of) &&
      before.attachment(job, config_name) == after.attachment(job, config_name)) {
    return;
  }
  // A model that did not fit before, or whose family is unknown, is not this edit's fault.
  if (const std::string misfit = find_misfit(job, after);
      !misfit.empty() && find_misfit(job, before).empty()) {
    sdk::fail({"for", "none"}, ZT_ERROR_UNSUPPORTED,
              "Transformers would not load the result: ", misfit);
  }
}

}  // namespace zt::transformers
