#include <absl/strings/ascii.h>

#include "common/runtime/names.hpp"
#include "llama_cpp/conversion.hpp"
#include "llama_cpp/load_rules.hpp"
#include "llama_cpp/recipes.hpp"
#include "runtimes/common/architectures/config.hpp"
#include "runtimes/common/architectures/rope.hpp"
#include "runtimes/common/architectures/tensor_map.hpp"
#include "runtimes/common/tokenizers/tokenizers.hpp"

namespace zt::llama_cpp {
namespace {

using architectures::Model;
using architectures::Setting;
using sdk::Value;

Value in_gguf_type(const Value& value, Setting::Type type) {
  if (type == Setting::COUNTS) {
    std::vector<std::int32_t> items(value.size());
    for (std::size_t i = 0; i < items.size(); ++i) {
      items[i] = static_cast<std::int32_t>(value.item(i).as_signed());
    }
    return Value::packed(ZT_KIND_I32, items.size(), items.data());
  }
  return type == Setting::REAL    ? architectures::f32(value.as_double())
         : type == Setting::COUNT ? Value::integer(value.as_unsigned(), ZT_KIND_U32)
                                  : value;
}

Value::Entries keys_of(const Model& model) {
  Value::Entries keys{{"general.architecture", Value::text(model.family().architecture())},
                      {"general.type", Value::text("model")}};
  for (const Setting& setting : model.family().settings()) {
    if (const Value value = setting.key().empty() ? Value() : model.value_of(setting);
        !value.is_null()) {
      keys.emplace_back(model.full_key(setting.key()), in_gguf_type(value, setting.type()));
    }
  }
  return keys;
}

// Gives the embeddings.
sdk::TensorHandle put_tensors(const Model& model, const sdk::Source& source,
                              std::span<const sdk::TensorHandle> tensors, const sdk::Edit& edit) {
  for (const sdk::TensorHandle& old : source.tensors()) {
    edit.drop(old->name);
  }
  const architectures::Rearranger rearranger(model.job());
  sdk::TensorHandle embeddings;
  for (const sdk::TensorHandle& tensor : tensors) {
    const bool is_plain = tensor->layout == "dense" && tensor->parts.at(0).type.empty();
    if (is_plain && !architectures::is_plain_float(*tensor)) {
      sdk::fail_tensor(tensor->name, ZT_ERROR_UNSUPPORTED, "it would hold ",
                       sdk::dtypes.at(tensor->parts[0].dtype).name,
                       ", and llama.cpp computes with f32, f16 and bf16");
    }
    edit.put(stays_f32(*tensor) ? rearranger.map(tensor) : tensor);
    embeddings = tensor->name == architectures::embeddings_name ? tensor : embeddings;
  }
  if (!embeddings) {
    sdk::fail(ZT_ERROR_MALFORMED, "the descriptor has no rule for ",
              architectures::embeddings_name);
  }
  const std::string& needs_output = model.family().needs_output();
  if (!needs_output.empty() && model.holds("tied") && model.holds(needs_output)) {
    edit.put(sdk::renamed(embeddings, architectures::output_name));
  }
  return embeddings;
}

// llama.cpp tokenizes differently if the name has "phi3" in it, so a model gets none by chance.
Value name_for(const Value& given, bool needs_phi3) {
  const bool has_phi3 =
      common::any_glob_matches("*phi3* *phi-3*", absl::AsciiStrToLower(sdk::text_or(given, "")));
  return has_phi3 == needs_phi3 ? given : needs_phi3 ? Value::text("Phi3") : Value();
}

void put_tokenizer(const Model& model, const sdk::Source& source, std::uint64_t rows,
                   const sdk::Edit& edit) {
  const std::string pre = sdk::text_or(model.job().option("pre"), "");
  const tokenizers::GgufKeys tokenizer = tokenizers::to_gguf(
      model.job(), source, {.rows = rows, .pre = pre, .config = model.config()});
  edit.set_attribute("general.name",
                     name_for(source.attributes()["general.name"], tokenizer.needs_phi3_name));
  edit.set_attribute(model.full_key("pooling_type"), tokenizer.pooling_type);
  for (const auto& [key, value] : tokenizer.keys) {
    edit.set_attribute(key, value);
  }
}

}  // namespace

void convert_model(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  if (!job.option("base").is_null()) {
    sdk::fail({"for", "llama.cpp"}, ZT_ERROR_INVALID_INPUT,
              "the option base is for a PEFT adapter, and this is none");
  }
  const Model model(job, source, architectures::Tensor::TRANSFORMERS);

  if (source.attachment(job, "adapter_config.json")) {
    sdk::fail({"lora", "PATH"}, ZT_ERROR_INVALID_INPUT,
              "it has an adapter_config.json, and the GGUF would lack that adapter; move the "
              "adapter's files to a folder of their own");
  }
  Value::Entries keys = keys_of(model);
  model.check_settings(sdk::names_in(job.option("ignore")));
  const std::vector<sdk::TensorHandle> tensors = architectures::convert_tensors(model, edit);
  const sdk::TensorHandle embeddings = put_tensors(model, source, tensors, edit);
  const architectures::GgufRope rope = architectures::rope_to_gguf(model);
  for (const sdk::TensorHandle& tensor : rope.tensors) {
    edit.put(tensor);
  }
  for (const auto& [key, value] : rope.keys) {
    keys.emplace_back(model.full_key(key), value);
  }
  if (const auto file_type = file_type_of(type_of(*embeddings))) {
    keys.emplace_back("general.file_type", Value::integer(*file_type, ZT_KIND_U32));
  }
  std::ranges::copy(block_type_keys(tensors), std::back_inserter(keys));
  edit.set_attribute("format", {});
  for (const auto& [key, value] : keys) {
    edit.set_attribute(key, value);
  }
  put_tokenizer(model, source, embeddings->shape[0], edit);
  for (const std::string& name : source.attachment_names()) {
    if (name == architectures::config_name || tokenizers::is_tokenizer_file(name)) {
      edit.set_attachment(name, {});
    }
  }
}

}  // namespace zt::llama_cpp
