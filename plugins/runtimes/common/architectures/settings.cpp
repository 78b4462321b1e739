// The values of a model's settings, and of the formulas over them.
#include <algorithm>
#include <cmath>

#include "common/runtime/hyperparameters.hpp"
#include "common/runtime/names.hpp"
#include "runtimes/common/architectures/config.hpp"
#include "runtimes/common/architectures/model.hpp"

namespace zt::architectures {
namespace {

using sdk::Value;

constexpr std::uint64_t most_layers = 512;  // as in llama.cpp

std::string shown(const Value& value) {
  constexpr std::size_t longest = 120;
  const std::string text = value.to_json(ZT_JSON_TAGGED | ZT_JSON_ASCII);
  return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

std::uint64_t as_count(const Value& value, std::string_view what) {
  const Value count = is_number(value) ? number(value.as_double()) : Value();
  if (sdk::number_or(count, UINT64_MAX) > INT32_MAX) {
    sdk::fail(ZT_ERROR_MALFORMED, what, " is ", shown(value), ", which is no count");
  }
  return count.as_unsigned();
}

double as_real(const Value& value, std::string_view what) {
  if (!is_number(value) || !(std::abs(value.as_double()) <= std::numeric_limits<float>::max())) {
    sdk::fail(ZT_ERROR_MALFORMED, what, " is ", shown(value), ", which is no finite number");
  }
  return value.as_double();
}

Value as_type(const Value& value, Setting::Type type, std::string_view what) {
  if (type == Setting::COUNTS) {
    std::vector<Value> items(value.is_array() ? value.size() : 1);
    for (std::size_t i = 0; i < items.size(); ++i) {
      items[i] = Value::integer(as_count(value.is_array() ? value.item(i) : value, what));
    }
    return Value::array(items);
  }
  return type == Setting::BOOL   ? Value::boolean(is_true(value))
         : type == Setting::REAL ? Value::real(as_real(value, what))
                                 : Value::integer(as_count(value, what));
}

std::string_view paths_of(const Setting& setting) {
  return setting.has_read() ? std::string_view(setting.read()) : place_of(setting);
}

}  // namespace

std::string_view place_of(const Setting& setting) {
  return !setting.value().empty() ? std::string_view()
         : setting.has_place()    ? setting.place()
                                  : setting.name();
}

Value Model::evaluate(std::string_view formula, Position at) const {
  return architectures::evaluate(formula, *this, at);
}

bool Model::holds(std::string_view formula, Position at) const {
  return formula.empty() || is_true(evaluate(formula, at));
}

std::uint64_t Model::count(std::string_view formula, Position at) const {
  return as_count(evaluate(formula, at), formula);
}

double Model::real(std::string_view formula, Position at) const {
  return as_real(evaluate(formula, at), formula);
}

Shape Model::counts(std::string_view formulas, Position at) const {
  const Value items = evaluate(sdk::concat("[", formulas, "]"), at);
  Shape result(items.size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = as_count(items.item(i), sdk::concat("one of ", formulas));
  }
  return result;
}

std::uint64_t check_layer_count(std::uint64_t layers) {
  if (layers == 0 || layers > most_layers) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the model has ", layers, " layers, and llama.cpp runs 1 to ",
              most_layers);
  }
  return layers;
}

std::uint64_t Model::layer_count(Position at) const {
  return check_layer_count(count("num_hidden_layers", at));
}

const Setting* Model::find_setting(std::string_view name) const {
  const auto& all = family().settings();
  const auto found = std::find_if(all.begin(), all.end(),
                                  [&](const Setting& setting) { return setting.name() == name; });
  return found != all.end() ? &*found : nullptr;
}

Value Model::variable(std::string_view name, Position at) const {
  if (name == "tied") {
    return Value::boolean(tied_);
  }
  const Setting* setting = find_setting(name);
  if (setting == nullptr) {
    sdk::fail(ZT_ERROR_MALFORMED, "the descriptor '", descriptor_.name, "' has no setting '", name,
              "'");
  }
  return value_of(*setting, at);
}

std::string Model::full_key(std::string_view key) const {
  return key.starts_with("tokenizer.") ? std::string(key)
                                       : sdk::concat(family().architecture(), ".", key);
}

Value Model::key(std::string_view key) const {
  const Value value = is_gguf() ? attributes_[full_key(key)] : Value();
  return value.kind() == ZT_KIND_F32
             ? Value::real(shortest_decimal(static_cast<float>(value.as_double())))
             : value;
}

Value Model::ask_gguf(std::string_view function, std::string_view name) const {
  if (function == "key") {
    return key(name);
  }
  const sdk::TensorHandle tensor = is_gguf() ? find(std::string(name)) : sdk::TensorHandle();
  if (function == "has") {
    return Value::boolean(static_cast<bool>(tensor));
  }
  if (function != "rows") {
    sdk::fail(ZT_ERROR_MALFORMED, "a formula calls '", function, "', which is no function");
  }
  if (!tensor || tensor->shape.empty()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the matrix '", name, "' is missing");
  }
  return Value::integer(tensor->shape[0]);
}

Value Model::from_config(const Setting& setting, Position at) const {
  if (!setting.value().empty()) {
    return evaluate(setting.value(), at);
  }
  bool stated = false;
  for (std::string_view paths = paths_of(setting); !paths.empty();) {
    const std::string_view path = common::take_word(paths, ' ');
    if (Value value = at_path(config_, path); !value.is_null()) {
      return value;
    }
    stated = stated || has_path(config_, path);
  }
  if (Value value = default_of(setting.name()); !stated && !value.is_null()) {
    return value;
  }
  if (!setting.if_null().empty()) {
    return evaluate(setting.if_null(), at);
  }
  return stated || setting.fixed().empty() ? Value() : evaluate(setting.fixed(), at);
}

Value Model::from_gguf(const Setting& setting, Position at) const {
  if (!setting.back().empty()) {
    return evaluate(setting.back(), at);
  }
  if (Value value = setting.key().empty() ? Value() : key(setting.key()); !value.is_null()) {
    // A count may be given once for each layer.
    const bool per_layer = value.is_array() && setting.type() == Setting::COUNT;
    return per_layer ? common::as_hyperparameter(value, common::ValueSort::Count) : value;
  }
  for (const std::string* formula : {&setting.if_no_key(), &setting.value(), &setting.fixed()}) {
    if (!formula->empty()) {
      return evaluate(*formula, at);
    }
  }
  return {};
}

std::string Model::label_of(const Setting& setting) const {
  if (is_gguf() && !setting.key().empty()) {
    return full_key(setting.key());
  }
  const std::string_view place = place_of(setting);
  return !place.empty() ? std::string(place) : setting.has_name() ? setting.name() : setting.key();
}

Value Model::value_of(const Setting& setting, Position at) const {
  Value value = is_gguf() ? from_gguf(setting, at) : from_config(setting, at);
  if ((!setting.has_type() && setting.key().empty()) ||
      (value.is_null() && setting.may_be_null())) {
    return value;
  }
  if (value.is_null() && setting.type() != Setting::BOOL) {
    sdk::fail(ZT_ERROR_MALFORMED, is_gguf() ? "the GGUF" : config_name, " gives no ",
              label_of(setting));
  }
  return as_type(value, setting.type(), label_of(setting));
}

void Model::check_settings(std::span<const std::string> ignored) const {
  for (const Setting& setting : family().settings()) {
    const std::string label = label_of(setting);
    const bool is_fixed = !setting.fixed().empty();
    if ((!is_fixed && setting.accepts().empty()) || std::ranges::count(ignored, label) != 0) {
      continue;
    }
    const Value value = value_of(setting);
    const Value fixed = is_fixed ? evaluate(setting.fixed()) : Value();
    if ((is_fixed && (are_equal(value, fixed) || (!is_true(value) && !is_true(fixed)))) ||
        (!setting.accepts().empty() && holds(setting.accepts()))) {
      continue;
    }
    if (is_gguf()) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, label, " is ", shown(value), ", which Transformers' ",
                family().model_types(0), " cannot follow");
    }
    sdk::fail(
        {"for", "llama.cpp,ignore=" + label}, ZT_ERROR_UNSUPPORTED, label, " is ", shown(value),
        ", but llama.cpp's ", family().architecture(),
        is_fixed ? " has it fixed at " + shown(fixed) : " runs only where " + setting.accepts(),
        ", so it would compute something else");
  }
}

}  // namespace zt::architectures
