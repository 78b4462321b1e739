#include "llama_cpp/load_rules.hpp"

#include <cmath>

#include "common/gguf_keys.hpp"
#include "common/runtime/gguf_names.hpp"
#include "llama_cpp/recipe_table.hpp"
#include "llama_cpp/recipes.hpp"
#include "runtimes/common/architectures/model.hpp"

namespace zt::llama_cpp {
namespace {

using sdk::Value;

// Besides vectors: the operands of operations that take only f32.
constexpr std::string_view f32_names =
    "*.bias *.ssm_a *.ssm_d *.ssm_conv1d* token_types.weight *_norm.weight";

constexpr std::pair<zt_kind, std::string_view> kind_names[] = {
    {ZT_KIND_U8, "u8"},   {ZT_KIND_U16, "u16"},   {ZT_KIND_U32, "u32"},  {ZT_KIND_I32, "i32"},
    {ZT_KIND_F32, "f32"}, {ZT_KIND_BOOL, "bool"}, {ZT_KIND_TEXT, "text"}};

bool needs_f32(const sdk::Tensor& tensor) {
  return tensor.shape.size() < 2 || common::any_glob_matches(f32_names, tensor.name);
}

// The sink gives a number of no stated width the key's type, if it fits.
bool fits(const Value& value, zt_kind kind) {
  if (value.kind() != ZT_KIND_INTEGER && value.kind() != ZT_KIND_FLOAT) {
    return value.kind() == kind || value.is_array();
  }
  const double number = value.as_double();
  const double least = kind == ZT_KIND_I32 ? INT32_MIN : 0;
  const double most = kind == ZT_KIND_I32 ? INT32_MAX : kind == ZT_KIND_BOOL ? 1.0 : UINT32_MAX;
  return kind == ZT_KIND_F32 || kind == ZT_KIND_TEXT ||
         (std::trunc(number) == number && number >= least && number <= most);
}

void check_keys(const Value& before, const Value& after) {
  const std::string architecture = sdk::text_or(after["general.architecture"], "");
  for (const auto& [key, value] : sdk::entries_of(after)) {
    const zt_kind kind = common::known_kind(key, architecture);
    const auto* name =
        std::ranges::find(kind_names, kind, [](const auto& row) { return row.first; });
    if (name != std::end(kind_names) && !fits(value, kind) && !(value == before[key])) {
      sdk::fail({"for", "none"}, ZT_ERROR_UNSUPPORTED, "llama.cpp reads '", key, "' only as ",
                name->second, ", and would not load the model");
    }
  }
}

// Empty unless the model is of a known family, and has a key for that setting of config.json.
std::string key_for_setting(const sdk::Job& job, const sdk::Source& source,
                            std::string_view name) try {
  const architectures::Model model(job, source, architectures::Tensor::GGUF);
  for (const architectures::Setting& setting : model.family().settings()) {
    if (architectures::place_of(setting) == name && !setting.key().empty()) {
      return model.full_key(setting.key());
    }
  }
  return {};
} catch (const sdk::Error&) {
  return {};
}

void refuse_config_names(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after) {
  for (const auto& entry : sdk::entries_of(after.attributes())) {
    const std::string& name = entry.first;
    const bool suspect =
        !before.attributes().contains(name) &&
        (name.find('.') == std::string::npos ||
         common::any_glob_matches("config.* text_config.* rope_parameters.*", name));
    const std::string setting = name.substr(name.rfind('.') + 1);
    if (const std::string key = suspect ? key_for_setting(job, after, setting) : ""; !key.empty()) {
      sdk::fail({"set", key + "=VALUE"}, ZT_ERROR_INVALID_INPUT, "'", name,
                "' is a name of config.json, which llama.cpp would not read");
    }
  }
}

}  // namespace

bool stays_f32(const sdk::Tensor& tensor) {
  const auto matches = [&](std::string_view glob) {
    return common::glob_matches(glob, tensor.name);
  };
  return needs_f32(tensor) || std::ranges::any_of(recipes::left_alone, matches);
}

Value keep_wide(const sdk::Job& /*job*/, const sdk::Source& source) {
  std::vector<std::string> names;
  if (common::is_for_llama_cpp(source)) {
    for (const sdk::TensorHandle& tensor : source.tensors()) {
      if (type_of(*tensor) == "f32" && stays_f32(*tensor)) {
        names.push_back(tensor->name);
      }
    }
  }
  return sdk::hint_names(names);
}

void check_edit(const sdk::Job& job, const sdk::Source& before, const sdk::Source& after) {
  refuse_config_names(job, before, after);
  check_keys(before.attributes(), after.attributes());
  for (const sdk::TensorHandle& tensor : after.tensors()) {
    const std::string_view type = type_of(*tensor);
    const bool stops = type == "f64" || (type != "f32" && needs_f32(*tensor));
    if (const sdk::TensorHandle old = stops ? before.find(tensor->name) : sdk::TensorHandle();
        old && type_of(*old) != type && (type == "f64" || type_of(*old) == "f32")) {
      sdk::fail({"for", "none"}, ZT_ERROR_UNSUPPORTED, "llama.cpp would stop at '", tensor->name,
                "' in the type ", type);
    }
  }
}

}  // namespace zt::llama_cpp
