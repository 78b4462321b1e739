#include "transform/file_type.hpp"

#include <algorithm>
#include <map>

#include "base/checked.hpp"
#include "base/value_storage.hpp"
#include "transform/recipe.hpp"

namespace zt {
namespace {

constexpr std::string_view file_type_key = "general.file_type";
constexpr std::string_view version_key = "general.quantization_version";
constexpr std::uint32_t ggml_quantization_version = 2;

// Its layout, or the type of its elements if it is dense.
std::string_view type_of(const TensorInfo& tensor) {
  if (tensor.layout != "dense" || tensor.parts.empty()) {
    return tensor.layout;
  }
  const PartInfo& part = tensor.parts.front();
  return part.type.empty() ? to_string(part.dtype) : std::string_view(part.type);
}

bool is_ggml_block(std::string_view type) { return type.starts_with("gguf."); }

void set_number(Value& attributes, std::string_view key, std::optional<std::uint32_t> number) {
  const Value& old = attributes[key];
  const Value::Kind kind = old.is_integer() ? old.kind() : Value::Kind::U32;
  attributes = number ? with_entry(attributes, key, Value::integer(*number, kind))
                      : without_entry(attributes, key);
}

}  // namespace

std::string_view main_type(std::span<const TensorInfo> tensors) {
  std::map<std::string_view, std::pair<double, double>> counts;
  for (const TensorInfo& tensor : tensors) {
    auto& [in_matrices, in_others] = counts[type_of(tensor)];
    (tensor.shape.size() > 1 ? in_matrices : in_others) +=
        static_cast<double>(element_count(tensor.shape).value_or(0));
  }
  const auto most = std::ranges::max_element(counts, {}, [](auto& row) { return row.second; });
  return most != counts.end() ? most->first : "";
}

void update_file_type(Catalog& catalog, std::span<const TensorInfo> before,
                      std::optional<std::uint32_t> recipe_file_type) {
  Value& attributes = catalog.attributes;
  if (recipe_file_type) {
    set_number(attributes, version_key, ggml_quantization_version);
    set_number(attributes, file_type_key, recipe_file_type);
    return;
  }
  bool changed = false;
  bool new_blocks = false;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::string_view type = type_of(catalog.tensors[i]);
    changed = changed || type != type_of(before[i]);
    new_blocks = new_blocks || (type != type_of(before[i]) && is_ggml_block(type));
  }
  const bool stated = attributes.find(file_type_key) != nullptr;
  const bool quantized_gguf =
      new_blocks && (stated || attributes.find("general.architecture") != nullptr);
  if (quantized_gguf) {
    set_number(attributes, version_key, ggml_quantization_version);
  }
  // The file type of a mixture says more than its main type does, so it stays while that does.
  const std::string_view now = main_type(catalog.tensors);
  const bool same_mixture = stated && is_ggml_block(now) && now == main_type(before);
  if (changed && (stated || quantized_gguf) && !same_mixture) {
    set_number(attributes, file_type_key, file_type_of(now));
  }
}

}  // namespace zt
