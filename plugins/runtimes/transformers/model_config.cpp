// What a model's config.json and tensor names say about its kind and the type of its weights.
#include <algorithm>
#include <array>

#include "common/runtime/gguf_names.hpp"
#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

using sdk::Value;
using Row = std::pair<std::string_view, std::string_view>;

// PyTorch's names, which config.json uses.
constexpr std::array<Row, 9> torch_dtypes = {{{"f64", "float64"},
                                              {"f32", "float32"},
                                              {"f16", "float16"},
                                              {"bf16", "bfloat16"},
                                              {"f8_e4m3fn", "float8_e4m3fn"},
                                              {"f8_e5m2", "float8_e5m2"},
                                              {"f8_e4m3fnuz", "float8_e4m3fnuz"},
                                              {"f8_e5m2fnuz", "float8_e5m2fnuz"},
                                              {"f8_e8m0", "float8_e8m0fnu"}}};

constexpr std::string_view adapter_names =
    "*.lora_[AB].* *.lora_embedding_[AB] *.lora_embedding_[AB].* *.lora_magnitude_vector*";

bool is_config(std::string_view name) {
  return name == "config.json" || name.ends_with("/config.json");
}

// It states the model's type, so it must be readable.
void check_config(const sdk::Job& job, std::string_view text, std::string_view name) try {
  if (!job.parse_json(text).is_map()) {
    sdk::fail(ZT_ERROR_MALFORMED, "it is no JSON object");
  }
} catch (const sdk::Error& error) {
  sdk::fail(error.kind, name, " must be read before a type can change: ", error.cause);
}

// An adapter keeps whole modules too, under the same prefix as its pairs.
void refuse_unmerged_adapter(const sdk::Source& source) {
  std::string adapted;
  bool has_others = false;
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    if (common::any_glob_matches(adapter_names, tensor->name)) {
      adapted = adapted.empty() ? tensor->name : adapted;
    } else {
      has_others = has_others || !tensor->name.starts_with("base_model.");
    }
  }
  if (!adapted.empty() && has_others) {
    sdk::fail({"lora", "PATH"}, ZT_ERROR_INVALID_INPUT,
              "an input is a PEFT adapter (it has the tensor '", adapted,
              "'), whose tensors would lie beside the model's and change nothing; merge it into "
              "the weights");
  }
}

// The end of the JSON string whose text starts at `at`.
std::size_t closing_quote(std::string_view json, std::size_t at) {
  while (at < json.size() && json[at] != '"') {
    at += json[at] == '\\' ? 2 : 1;
  }
  return std::min(at, json.size());
}

// A string is a value of the one before it exactly when a colon alone is between them.
std::string with_dtype(std::string_view json, std::string_view dtype) {
  std::string result;
  std::string_view previous;
  std::size_t at = 0;
  for (std::size_t open = 0; (open = json.find('"', at)) != std::string_view::npos;) {
    const std::size_t close = closing_quote(json, open + 1);
    const std::string_view between = json.substr(at, open - at);
    const std::string_view text = json.substr(open + 1, close - open - 1);
    const bool states_dtype = (previous == "dtype" || previous == "torch_dtype") &&
                              between.find_first_not_of(": \t\r\n") == std::string_view::npos &&
                              std::ranges::count(torch_dtypes, text, &Row::second) != 0;
    result += sdk::concat(between, "\"", states_dtype ? dtype : text, "\"");
    previous = text;
    at = close + 1;
  }
  return result += json.substr(at);
}

}  // namespace

Value parse_if_json(const sdk::Job& job, std::string_view text) try {
  return job.parse_json(text);
} catch (const sdk::Error& error) {
  if (error.kind != ZT_ERROR_MALFORMED) {
    throw;
  }
  return {};
}

bool has_config(const sdk::Job& job, const sdk::Source& source) {
  // A GGUF may be published beside the config.json of the model that it was made from.
  if (common::is_for_llama_cpp(source)) {
    return false;
  }
  if (const auto text = source.attachment(job, "config.json")) {
    // One that is no JSON may be meant for Transformers, and a conversion must not pass over it.
    const Value config = parse_if_json(job, *text);
    if (config.is_null() || config.contains("model_type")) {
      return true;
    }
  }
  return std::ranges::count(source.attachment_names(), "adapter_config.json") != 0;
}

void check_change(const sdk::Job& job, const sdk::Source& source, const sdk::Change& change) {
  if (change.merges) {
    refuse_unmerged_adapter(source);
  }
  for (const std::string& name : source.attachment_names()) {
    if (change.retypes && is_config(name)) {
      check_config(job, *source.attachment(job, name), name);
    }
  }
  if (change.retypes) {
    check_lifted_shapes(job, source);
  }
}

std::string_view torch_dtype_of(std::string_view type) {
  const auto* row = std::ranges::find(torch_dtypes, type, &Row::first);
  return row != torch_dtypes.end() ? row->second : "";
}

void update_config_dtype(const sdk::Job& job, const sdk::Source& /*before*/,
                         const sdk::Source& after, const sdk::Change& change,
                         const sdk::Edit& edit) {
  const std::string_view dtype = torch_dtype_of(change.float_type);
  for (const std::string& name : after.attachment_names()) {
    if (!dtype.empty() && is_config(name)) {
      const std::string text = with_dtype(*after.attachment(job, name), dtype);
      edit.set_attachment(name, Value::bytes(sdk::as_bytes(text)));
    }
  }
}

}  // namespace zt::transformers
