// What a sink says about a tensor for which its format has no type.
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

// `title` is the format's name in a sentence.
[[noreturn]] inline void refuse_type(const sdk::Tensor& tensor, std::string_view title) {
  if (tensor.layout != "dense") {
    sdk::fail_tensor(tensor.name, ZT_ERROR_UNSUPPORTED, title, " has no type for the layout ",
                     tensor.layout,
                     "; add --dequantize f16 (or bf16, f32) to write its values, or ",
                     "write .zt to keep its bytes");
  }
  const sdk::Part& part = tensor.parts.at(0);
  const bool castable =
      !part.type.empty() && part.type != "bool" && !part.type.starts_with("complex");
  sdk::fail_tensor(tensor.name, ZT_ERROR_UNSUPPORTED, title, " has no type for ",
                   part.type.empty() ? sdk::dtypes.at(part.dtype).name : part.type, "; ",
                   castable ? "convert it with --cast f16 (or bf16, f32), " : "",
                   "leave it out with --exclude, or write .zt to keep it");
}

}  // namespace zt::common
