// How a sink refuses a tensor that its format cannot hold.
#pragma once

#include "zt/sdk/host.hpp"
#include "zt/sdk/job.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::common {

// What `format` calls the tensor's layout or, if that is dense, its logical type; or null.
inline sdk::Value alias_of(const sdk::Job& job, const sdk::Tensor& tensor,
                           std::string_view format) {
  const std::string& id = tensor.layout == "dense" ? tensor.parts.at(0).type : tensor.layout;
  return job.describe_profile(id)["aliases"][format];
}

// Refuses a tensor, and names the option that would get past it.
template <class... Pieces>
[[noreturn]] void refuse_tensor(const sdk::Tensor& tensor, sdk::Remedy remedy,
                                const Pieces&... pieces) {
  sdk::Error error(ZT_ERROR_UNSUPPORTED, sdk::concat(pieces...));
  error.tensor = tensor.name;
  error.option = std::move(remedy.option);
  error.value = std::move(remedy.value);
  throw sdk::Error(std::move(error));
}

// `title` is the format's name in a sentence.
[[noreturn]] inline void refuse_type(const sdk::Tensor& tensor, std::string_view title) {
  if (tensor.layout != "dense") {
    refuse_tensor(tensor, {"dequantize", "f16"}, title, " has no type for the layout ",
                  tensor.layout,
                  ": .zt keeps its bytes, and this format takes its values as f16, bf16 or f32");
  }
  const sdk::Part& part = tensor.parts.at(0);
  const bool castable =
      !part.type.empty() && part.type != "bool" && !part.type.starts_with("complex");
  refuse_tensor(tensor, castable ? sdk::Remedy{"cast", "f16"} : sdk::Remedy{"exclude", "GLOB"},
                title, " has no type for ",
                part.type.empty() ? sdk::dtypes.at(part.dtype).name : part.type,
                ": .zt keeps it, and here it must be ",
                castable ? "cast to f16, bf16 or f32, or " : "", "left out");
}

}  // namespace zt::common
