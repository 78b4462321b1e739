#include "gguf/ggml_rules.hpp"

#include <algorithm>

#include "common/refusals.hpp"
#include "gguf/format.hpp"

namespace zt::gguf {
namespace {

constexpr std::size_t longest_name = 63;
constexpr std::size_t highest_rank = 4;
constexpr std::string_view anyway = "write the file all the same";

sdk::Remedy not_strict() { return {"output_options", "strict=false"}; }

// ggml looks names up as C strings.
bool has_nul(std::string_view name) { return name.find('\0') != std::string_view::npos; }

void check_tensor(const sdk::Tensor& tensor) {
  if (tensor.name.size() > longest_name) {
    common::refuse_tensor(tensor, not_strict(), "its name has ", tensor.name.size(),
                          " bytes, and ggml loads at most ", longest_name, "; rename it, or ",
                          anyway);
  }
  if (has_nul(tensor.name)) {
    common::refuse_tensor(tensor, not_strict(),
                          "its name has a NUL, where ggml would end it; rename it, or ", anyway);
  }
  if (std::ranges::any_of(tensor.shape, [](std::uint64_t size) { return size > INT64_MAX; })) {
    common::refuse_tensor(tensor, not_strict(),
                          "it has a dimension that ggml would take as negative");
  }
  if (tensor.shape.size() > highest_rank) {
    common::refuse_tensor(tensor, not_strict(), "it has ", tensor.shape.size(),
                          " dimensions, and ggml loads at most ", highest_rank);
  }
}

// Why ggml would not load a key, or nothing.
std::string_view why_ggml_rejects(std::string_view key, const sdk::Value& value) {
  if (key.empty()) {
    return "has an empty name";
  }
  if (has_nul(key)) {
    return "has a NUL in its name";
  }
  if (value.is_array() && value.view().item_kind == ZT_KIND_NULL) {
    return "is an array of arrays";
  }
  if (key == alignment_key &&
      (value.kind() != ZT_KIND_U32 || !std::has_single_bit(value.as_unsigned()))) {
    return "is not a power of two of type u32";
  }
  return {};
}

// Every architecture of llama.cpp, its adapters and projectors too, has one of these.
bool has_llama_name(const sdk::Tensor& tensor) {
  return tensor.name.starts_with("token_embd.") || tensor.name.starts_with("blk.") ||
         tensor.name.find(".blk.") != std::string::npos;
}

}  // namespace

void check_ggml_loads(std::span<const sdk::Tensor> tensors, const sdk::Value::Entries& keys) {
  std::for_each(tensors.begin(), tensors.end(), check_tensor);
  for (const auto& [key, value] : keys) {
    if (const std::string_view problem = why_ggml_rejects(key, value); !problem.empty()) {
      sdk::fail(not_strict(), ZT_ERROR_UNSUPPORTED, "the key '", key, "' ", problem,
                ", which ggml does not load; unset it, or ", anyway);
    }
  }
}

void warn_unless_llama_runs(const sdk::Job& job, const sdk::Model& model) {
  if (model.homecoming) {
    return;
  }
  if (!model.tensors.empty() &&
      std::none_of(model.tensors.begin(), model.tensors.end(), has_llama_name)) {
    job.warn("llama.cpp will not run this GGUF: the tensors keep their names, such as '",
             model.tensors.front().name, "'");
  } else if (!model.attributes.contains(architecture_key)) {
    job.warn("llama.cpp will not run this GGUF: it has no ", architecture_key);
  }
}

}  // namespace zt::gguf
