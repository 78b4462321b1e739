// PyTorch's own quantized tensors, as zt.quant_group/1 with a group for each row or column.
#include "common/pickle/rebuilders.hpp"

namespace zt::pickle {
namespace {

using common::Extents;
using sdk::Value;

constexpr std::uint64_t no_channels = UINT64_MAX;

// A scale or a zero point: one number, or a vector along `channel_axis`.
common::StoredArray parameter_of(Interpreter& interpreter, const Node& node, const Extents& shape,
                                 std::uint64_t channel_axis) {
  Extents strides(shape.size());
  if (channel_axis == no_channels) {
    if (node.kind != Kind::Float && node.kind != Kind::Integer) {
      fail_pickle("a scale or a zero point is no number");
    }
    return {common::bytes_in_memory(interpreter.saved().pickle->file,
                                    common::to_little_endian(node.bits, 8)),
            {"", node.kind == Kind::Float ? ZT_DTYPE_F64 : ZT_DTYPE_I64},
            shape,
            strides};
  }
  const Call call(interpreter, node);
  const Rebuilt object =
      call.name == "torch._utils._rebuild_tensor_v2" ? tensor_v2(call) : std::nullopt;
  const sdk::Tensor vector = object ? object->make_tensor() : sdk::Tensor();
  if (vector.parts.size() != 1 || !vector.parts[0].type.empty() ||
      vector.shape != Extents{shape[channel_axis]}) {
    fail_pickle("it lacks a scale and a zero point for each channel");
  }
  const common::ElementType type{"", vector.parts[0].dtype};
  strides[channel_axis] = type.width();
  common::StoredBytes bytes = common::bytes_of_part(vector.parts[0]);
  bytes.file = interpreter.saved().pickle->file;
  return {bytes, type, shape, strides};
}

Value attributes_of(std::uint64_t axis, std::uint64_t group_size) {
  return Value::map({{"bits", Value::integer(8)},
                     {"group_size", Value::integer(group_size)},
                     {"axis", Value::integer(axis)},
                     {"packing", Value::map({{"word", Value::text("u8")},
                                             {"order", Value::text("lsb_first")},
                                             {"per_word", Value::integer(1)}})},
                     {"scale_form", Value::text("f32_factors")},
                     {"zero_point", Value::map({{"form", Value::text("tensor")},
                                                {"packing", Value::text("plain")}})}});
}

// `scheme` is (per_tensor_affine, scale, zero) or (per_channel_affine, scales, zeros, axis).
sdk::Tensor make_tensor(Interpreter& interpreter, const Storage& storage, Nodes view,
                        Nodes scheme) {
  sdk::Tensor tensor = tensor_of(view_of(interpreter, storage, storage.type, view));
  const std::size_t rank = tensor.shape.size();
  const std::uint64_t channel_axis =
      scheme.size() > 3 ? scheme[3]->as_count("its axis") : no_channels;
  if (scheme.size() > 3 && channel_axis >= rank) {
    fail_pickle("its channels are along an axis that it lacks");
  }
  // A group lies along one axis and within one channel.
  const std::size_t axis = rank - (channel_axis == rank - 1 && rank > 1 ? 2 : 1);
  const std::uint64_t group_size =
      channel_axis == axis ? 1 : std::max<std::uint64_t>(tensor.shape[axis], 1);
  Extents groups = tensor.shape;
  groups[axis] /= group_size;
  for (const auto& [name, node] : {std::pair("scales", scheme[1]), std::pair("zeros", scheme[2])}) {
    tensor.parts.push_back(
        common::array_part(parameter_of(interpreter, *node, groups, channel_axis)));
    tensor.parts.back().name = name;
  }
  tensor.layout = "zt.quant_group/1";
  tensor.attributes = attributes_of(axis, group_size);
  tensor.native_type = "q" + tensor.native_type;
  return tensor;
}

}  // namespace

// (storage, offset, shape, strides, scheme, ...)
Rebuilt quantized_tensor(const Call& call) {
  const Nodes given = call.at_least(5);
  const Storage storage = storage_of(call.interpreter, *given[0]);
  const Nodes scheme = given[4]->as_sequence(3, "a quantized tensor's scheme");
  const bool is_affine = scheme.size() == 3
                             ? scheme[0]->text == "torch.per_tensor_affine"
                             : scheme[0]->text.starts_with("torch.per_channel_affine");
  if (!is_affine || call.interpreter.extents_of(*given[2], "its shape").empty() ||
      call.node.state != nullptr ||
      (storage.class_name != "QInt8Storage" && storage.class_name != "QUInt8Storage")) {
    return std::nullopt;
  }
  return Object{.sort = Object::Sort::Tensor,
                .make_tensor = [&interpreter = call.interpreter, storage, given, scheme] {
                  return make_tensor(interpreter, storage, given.subspan(1), scheme);
                }};
}

}  // namespace zt::pickle
