#include "commands/tied_names.hpp"

#include <map>

#include "zt/sdk/checked.hpp"
#include "zt/sdk/host.hpp"

namespace zt::cli {
namespace {

// Looks through renames and changes of type.
const TensorInfo* stored_tensor(const TensorInfo* tensor) {
  while (tensor->inputs.size() == 1 &&
         sdk::element_count(tensor->inputs[0].tensor->shape) == sdk::element_count(tensor->shape)) {
    tensor = tensor->inputs[0].tensor.get();
  }
  return tensor;
}

}  // namespace

// A format with digests shares equal bytes by itself, so there that tells nothing of the model.
void warn_of_tied_names(const Source& source) {
  const Catalog& catalog = source.catalog();
  if (!catalog.views || !source.context().warn) {
    return;
  }
  std::map<std::tuple<const Store*, std::uint64_t, std::uint64_t>, std::string_view> first_names;
  std::vector<std::string> copies;
  for (const TensorInfo& tensor : catalog.tensors) {
    const TensorInfo& stored = *stored_tensor(&tensor);
    if (stored.parts.empty() || !stored.parts[0].digest.empty()) {
      continue;
    }
    const auto& [store, offset, length] = stored.parts[0].location;
    const auto first = first_names.try_emplace({store.get(), offset, length}, stored.name).first;
    if (length > 0 && first->second != stored.name) {
      copies.push_back(tensor.name);
    }
  }
  if (!copies.empty()) {
    source.context().warn(sdk::concat(catalog.path, ": a tied tensor is written under each name; ",
                                      "--exclude leaves out the copy in ",
                                      sdk::quoted_list(copies, 20)));
  }
}

}  // namespace zt::cli
