#include <algorithm>

#include "common/runtime/names.hpp"
#include "runtimes/common/architectures/config.hpp"
#include "runtimes/common/architectures/rope.hpp"
#include "runtimes/common/architectures/tensor_map.hpp"
#include "runtimes/common/tokenizers/tokenizers.hpp"
#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

using architectures::Model;
using architectures::with_path;
using sdk::Value;

constexpr std::string_view generation_config_name = "generation_config.json";
// Besides the architecture's own: those that the folder's files now stand for, or only a GGUF has.
constexpr std::string_view gguf_keys =
    "tokenizer.* general.architecture general.type general.file_type general.alignment "
    "general.quantization_version";

// In the form of Transformers 4, which 5 reads too.
Value make_config(const Model& model, const Value::Entries& special_ids) {
  Value config = Value::map({{"architectures", sdk::hint_names({model.family().class_name()})},
                             {"model_type", Value::text(model.family().model_types(0))}});
  // A default of the class may lie outside this vocabulary.
  for (const char* name : {"bos_token_id", "eos_token_id", "pad_token_id"}) {
    config = with_path(config, name, Value::map(special_ids)[name]);
  }
  Value::Entries scaling = architectures::rope_to_transformers(model);
  if (scaling.empty() && !model.default_of("rope_scaling").is_null()) {
    scaling.emplace_back("rope_type", Value::text("default"));
  }
  if (!scaling.empty()) {
    config = with_path(config, "rope_scaling", Value::map(scaling));
  }
  for (const architectures::Setting& setting : model.family().settings()) {
    const std::string_view place = architectures::place_of(setting);
    const Value value = place.empty() ? Value() : model.value_of(setting);
    if (!place.empty() && (!value.is_null() || !model.default_of(setting.name()).is_null())) {
      config = with_path(config, place, value);
    }
  }
  const sdk::TensorHandle embeddings = model.find(std::string(architectures::embeddings_name));
  const bool is_float = embeddings && architectures::is_plain_float(*embeddings);
  return with_path(config, "torch_dtype",
                   Value::text(torch_dtype_of(
                       is_float ? sdk::dtypes.at(embeddings->parts[0].dtype).name : "f32")));
}

}  // namespace

void convert_from_gguf(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  if (const std::string type = sdk::text_or(source.attributes()["general.type"], "model");
      type != "model") {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "its general.type is '", type,
              "', and only a model can become one for Transformers");
  }
  const Model model(job, source, architectures::Tensor::GGUF);
  model.check_settings();
  const auto tensors =
      architectures::convert_tensors(model, edit, architectures::rope_tensor_names);
  for (const sdk::TensorHandle& old : source.tensors()) {
    edit.drop(old->name);
  }
  std::ranges::for_each(tensors, std::bind_front(&sdk::Edit::put, &edit));

  const tokenizers::TransformersFiles tokenizer = tokenizers::to_transformers(job, source);
  const std::vector<std::string> carried = source.attachment_names();
  for (const std::string& name : carried) {
    if (tokenizers::is_tokenizer_file(name)) {
      edit.set_attachment(name, {});
    }
  }
  architectures::write_json(edit, architectures::config_name,
                            make_config(model, tokenizer.special_ids));
  for (const auto& [name, bytes] : tokenizer.files) {
    edit.set_attachment(name, bytes);
  }
  if (std::ranges::count(carried, generation_config_name) == 0 &&
      model.family().class_name().ends_with("ForCausalLM")) {
    architectures::write_json(edit, generation_config_name, Value::map(tokenizer.special_ids));
  }
  for (const auto& entry : sdk::entries_of(source.attributes())) {
    if (entry.first.starts_with(model.full_key("")) ||
        common::any_glob_matches(gguf_keys, entry.first)) {
      edit.set_attribute(entry.first, {});
    }
  }
  edit.set_attribute("format", Value::text("pt"));
}

}  // namespace zt::transformers
