// Turns a TensorProto into a tensor.
#pragma once

#include <map>

#include "onnx/wire.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::onnx {

// The files beside the model that hold tensors, by the names that it gives them.
struct ExternalData {
  sdk::Folder folder;
  std::map<std::string, sdk::File> files{};  // none for one that is missing
};

sdk::Tensor read_initializer(Wire& wire, Range message, ExternalData& external);
// Of the AttributeProto of a Constant node whose output is `name`. Nothing unless it has several
// floating-point numbers: the rest are shapes, axes and factors, which belong to the graph.
std::optional<sdk::Tensor> read_constant(Wire& wire, Range attribute, const std::string& name,
                                         ExternalData& external);
// Of a SparseTensorProto, which is listed but cannot be read.
sdk::Tensor read_sparse_initializer(Wire& wire, Range message);

}  // namespace zt::onnx
