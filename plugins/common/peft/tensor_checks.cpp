#include "common/peft/tensor_checks.hpp"

namespace zt::lora {
namespace {

// Empty for a tensor that cannot be read.
std::string_view type_name(const sdk::Tensor& tensor) {
  if (tensor.layout != "dense") {
    return tensor.layout;
  }
  if (tensor.parts.empty()) {
    return {};
  }
  const sdk::Part& data = tensor.parts.front();
  return data.type.empty() ? sdk::dtypes.at(data.dtype).name : std::string_view(data.type);
}

}  // namespace

bool have_same_type(const sdk::Tensor& a, const sdk::Tensor& b) {
  return a.layout == "dense" && type_name(a) == type_name(b);
}

void require_plain_floats(const sdk::Tensor& base) {
  if (!base.unreadable.empty()) {
    sdk::fail_tensor(base.name, ZT_ERROR_UNSUPPORTED, base.unreadable);
  }
  const std::string_view type = type_name(base);
  if (type == "f64") {
    sdk::fail_tensor(base.name, ZT_ERROR_UNSUPPORTED,
                     "it is f64, and a merge computes in f32; cast the model first");
  }
  if (type != "f32" && type != "f16" && type != "bf16") {
    sdk::fail_tensor(base.name, ZT_ERROR_UNSUPPORTED, "it is quantized as ", type,
                     "; merge into the unquantized model, and quantize the result");
  }
}

void require_shape(const sdk::Tensor& tensor, const Shape& expected, const sdk::Tensor& base) {
  if (tensor.shape != expected) {
    sdk::fail_tensor(base.name, ZT_ERROR_INVALID_INPUT, "its shape ", shape_text(base.shape),
                     " needs ", shape_text(expected), " of the adapter's '", tensor.name,
                     "', which is ", shape_text(tensor.shape),
                     "; is this the adapter of another model?");
  }
}

}  // namespace zt::lora
