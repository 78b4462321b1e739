// What stands in for each function and class that a pickle may call. rebuilders.cpp has the table.
#pragma once

#include "common/pickle/object.hpp"

namespace zt::pickle {

Object rebuild(const Call& call);

// Nothing for a call that the rebuilder does not understand.
using Rebuilt = std::optional<Object>;

// Adds the Python attributes in `state` to a dict or a tensor.
Object with_state(Interpreter& interpreter, Object object, const Node* state);

// tensor.cpp

struct Storage {
  common::StoredBytes bytes;
  std::string_view class_name;  // "FloatStorage"
  common::ElementType type;
  bool big_endian = false;
};
Storage storage_of(Interpreter& interpreter, const Node& node);
// `view` is an offset, a shape and strides, in elements of `type`.
common::StoredArray view_of(Interpreter& interpreter, const Storage& storage,
                            const common::ElementType& type, Nodes view);
sdk::Tensor tensor_of(common::StoredArray array);

Object torch_constant(const Node& global);
Object tensor_outside_pickle(const SavedFile& saved, const Node& persistent);
Rebuilt tensor_v2(const Call& call);
Rebuilt tensor_v3(const Call& call);
Rebuilt parameter(const Call& call);
Rebuilt tensor_from_state(const Call& call);
Rebuilt tensor_of_class(const Call& call);

// quantized.cpp
Rebuilt quantized_tensor(const Call& call);

// dtensor.cpp
Object distributed_tensor(Interpreter& interpreter, Nodes arguments, const Node* state);

// numpy.cpp
Rebuilt numpy_array(const Call& call);
Rebuilt numpy_array_by_dill(const Call& call);
Rebuilt numpy_array_in_buffer(const Call& call);
Rebuilt numpy_scalar(const Call& call);
Rebuilt device_tensor(const Call& call);

// modules.cpp
Rebuilt module_of(const Call& call);
Rebuilt graph_module(const Call& call);

}  // namespace zt::pickle
