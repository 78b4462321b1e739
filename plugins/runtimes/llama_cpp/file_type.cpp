#include <algorithm>
#include <map>

#include "llama_cpp/recipes.hpp"

namespace zt::llama_cpp {
namespace {

constexpr std::string_view file_type_key = "general.file_type";
constexpr std::string_view version_key = "general.quantization_version";
constexpr std::uint32_t ggml_quantization_version = 2;

bool is_ggml_block(std::string_view type) { return type.starts_with("gguf."); }

// That of most elements in matrices.
std::string_view main_type(std::span<const sdk::TensorHandle> tensors) {
  std::map<std::string_view, std::pair<double, double>> counts;
  for (const sdk::TensorHandle& tensor : tensors) {
    auto& [in_matrices, in_others] = counts[type_of(*tensor)];
    (tensor->shape.size() > 1 ? in_matrices : in_others) += static_cast<double>(tensor.elements());
  }
  const auto most = std::ranges::max_element(counts, {}, [](auto& row) { return row.second; });
  return most != counts.end() ? most->first : "";
}

}  // namespace

std::string_view type_of(const sdk::Tensor& tensor) {
  if (tensor.layout != "dense" || tensor.parts.empty()) {
    return tensor.layout;
  }
  const sdk::Part& part = tensor.parts.front();
  return part.type.empty() ? sdk::dtypes.at(part.dtype).name : std::string_view(part.type);
}

sdk::Value::Entries block_type_keys(std::span<const sdk::TensorHandle> tensors) {
  if (std::ranges::none_of(tensors,
                           [](const auto& tensor) { return is_ggml_block(tensor->layout); })) {
    return {};
  }
  const auto file_type = file_type_of(main_type(tensors));
  return {{std::string(version_key), sdk::Value::integer(ggml_quantization_version, ZT_KIND_U32)},
          {std::string(file_type_key),
           file_type ? sdk::Value::integer(*file_type, ZT_KIND_U32) : sdk::Value()}};
}

void update_file_type(const sdk::Job& /*job*/, const sdk::Source& before, const sdk::Source& after,
                      const sdk::Change& change, const sdk::Edit& edit) {
  const sdk::Value attributes = after.attributes();
  const auto set = [&](std::string_view key, std::optional<std::uint32_t> number) {
    const zt_kind kind =
        attributes[key].is_integer() ? attributes[key].kind() : zt_kind{ZT_KIND_U32};
    edit.set_attribute(key, number ? sdk::Value::integer(*number, kind) : sdk::Value());
  };
  if (const auto file_type = file_type_of_recipe(change.recipe)) {
    set(version_key, ggml_quantization_version);
    set(file_type_key, file_type);
    return;
  }
  const bool stated = attributes.contains(file_type_key);
  if (!stated && !attributes.contains("general.architecture")) {
    return;
  }
  const std::vector<sdk::TensorHandle> old_tensors = before.tensors();
  const std::vector<sdk::TensorHandle> tensors = after.tensors();
  bool changed = false;
  bool new_blocks = false;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (const std::string_view type = type_of(*tensors[i]); type != type_of(*old_tensors.at(i))) {
      changed = true;
      new_blocks = new_blocks || is_ggml_block(type);
    }
  }
  if (new_blocks) {
    set(version_key, ggml_quantization_version);
  }
  // The file type of a mixture says more than its main type does, so it stays while that does.
  const std::string_view now = main_type(tensors);
  const bool same_mixture = stated && is_ggml_block(now) && now == main_type(old_tensors);
  if (changed && (stated || new_blocks) && !same_mixture) {
    set(file_type_key, file_type_of(now));
  }
}

}  // namespace zt::llama_cpp
