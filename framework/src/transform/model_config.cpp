#include "transform/model_config.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "store/folder.hpp"

namespace zt {
namespace {

using Row = std::pair<std::string_view, std::string_view>;

// The last segment of a name that gives a scheme away. The first row that matches wins.
constexpr std::array<Row, 8> telltale_names = {{{"g_idx", "GPTQ"},
                                                {"qweight", "GPTQ or AWQ"},
                                                {"weight_packed", "compressed-tensors"},
                                                {"weight_scale_2", "NVFP4"},
                                                {"weight_scale_inv", "FP8"},
                                                {"weight_scale", "FP8 or INT8"},
                                                {"scale_weight", "scaled FP8"},
                                                {"absmax", "bitsandbytes"}}};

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

bool is_config(const Attachment& attachment) {
  return attachment.name == "config.json" || attachment.name.ends_with("/config.json");
}

std::string text_of(const Context& context, const Attachment& attachment) {
  const Location& place = attachment.location;
  check_limit(context.limits, Limit::MetadataBytes, place.length, attachment.name);
  std::string text(place.length, '\0');
  place.store->read(place.offset, std::as_writable_bytes(std::span(text)));
  return text;
}

// What it says decides whether a change of type is safe, so it must be readable.
Value parse_config(const Context& context, std::string_view text, std::string_view name) {
  try {
    Value config = parse_json(text, context.limits);
    if (!config.is_map()) {
      fail(ErrorKind::Malformed, "it is no JSON object");
    }
    return config;
  } catch (const Error& error) {
    fail(error.kind(), "{} must be read before a type can change: {}", name, error.cause());
  }
}

// Null if it is no JSON.
Value parse_if_json(const Context& context, std::string_view text) {
  try {
    return parse_json(text, context.limits);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Malformed) {
      throw;
    }
    return {};
  }
}

std::string describe_scheme(std::optional<std::string_view> method, std::string_view file) {
  if (!method) {
    return fmt::format("the scheme of the quantization_config in {}", file);
  }
  std::string title(*method);
  std::ranges::transform(title, title.begin(), [](unsigned char c) { return std::toupper(c); });
  return fmt::format("{} (the quantization_config in {} says '{}')", title, file, *method);
}

// The scheme and the evidence for it, or nothing.
std::string scheme_in_config(const Context& context, const Value& config, std::string_view place) {
  for (const Value* section : {&config, &config["text_config"]}) {
    const Value& stated = (*section)["quantization_config"];
    // Metadata that holds only text has it as JSON.
    const Value scheme =
        stated.is_text() ? parse_if_json(context, stated.as_text().value_or("")) : stated;
    if (scheme.is_map() && scheme.size() != 0) {
      return describe_scheme(scheme["quant_method"].as_text(), place);
    }
  }
  return {};
}

std::string find_scheme(const Context& context, const Catalog& catalog) {
  std::string stated = scheme_in_config(context, catalog.attributes, "its metadata");
  for (const Attachment& attachment : catalog.attachments) {
    if (stated.empty() && is_config(attachment)) {
      const Value config = parse_config(context, text_of(context, attachment), attachment.name);
      stated = scheme_in_config(context, config, attachment.name);
    }
  }
  if (!stated.empty()) {
    return stated;
  }
  for (const auto& [segment, scheme] : telltale_names) {
    for (const TensorInfo& tensor : catalog.tensors) {
      if (std::string_view(tensor.name).substr(tensor.name.rfind('.') + 1) == segment) {
        return fmt::format("{} (it has the tensor '{}')", scheme, tensor.name);
      }
    }
  }
  return {};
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
    result += fmt::format("{}\"{}\"", between, states_dtype ? dtype : text);
    previous = text;
    at = close + 1;
  }
  return result += json.substr(at);
}

}  // namespace

void refuse_detached_scales(const Context& context, const Catalog& catalog, std::string_view flag) {
  if (const std::string scheme = find_scheme(context, catalog); !scheme.empty()) {
    fail(ErrorKind::Unsupported,
         "this model is quantized with {}, which keeps its scales in other tensors, so {} would "
         "silently give wrong weights; convert it as it is, or start from the unquantized model",
         scheme, flag);
  }
}

void set_config_dtype(const Context& context, Catalog& catalog, const ElementType& type) {
  const auto* row = std::ranges::find(torch_dtypes, type.name(), &Row::first);
  for (Attachment& attachment : catalog.attachments) {
    if (row == torch_dtypes.end() || !is_config(attachment)) {
      continue;
    }
    attachment.location =
        locate_in_memory(with_dtype(text_of(context, attachment), row->second), attachment.name);
  }
}

}  // namespace zt
