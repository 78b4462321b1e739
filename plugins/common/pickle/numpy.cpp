// NumPy's arrays and scalars, and the tensors that PyTorch saves through them.
#include <algorithm>
#include <bit>
#include <numeric>

#include "common/numpy_types.hpp"
#include "common/pickle/dtypes.hpp"
#include "common/pickle/rebuilders.hpp"
#include "common/pickle/strings.hpp"
#include "zt/sdk/minifloat.hpp"

namespace zt::pickle {
namespace {

using common::Extents;
using sdk::Value;
using Sort = Object::Sort;

constexpr auto array_classes =
    std::to_array<std::string_view>({"numpy.ndarray", "numpy.matrix", "numpy.memmap"});

// The call numpy.dtype(CODE or CLASS, ...), with the state (version, byte order, ...).
struct Dtype {
  Dtype(Interpreter& interpreter, const Node& node) {
    constexpr std::string_view extra_types = "ml_dtypes.";
    const Call call(interpreter, node);
    if (call.name != "numpy.dtype" || node.state == nullptr) {
      return;
    }
    code = call.at_least(1)[0]->text;
    big_endian = node.state->as_sequence(2, "a dtype's state")[1]->text == ">";
    type = code.starts_with(extra_types)
               ? find_dtype(sdk::concat("torch.", code.substr(extra_types.size())))
               : common::find_type(common::numpy_types, code);
  }

  Object unreadable() const { return unknown(sdk::concat("NumPy values of the type ", code)); }

  std::string_view code = "?";
  const common::ElementType* type = nullptr;
  bool big_endian = false;
};

common::StoredBytes elements_of(Interpreter& interpreter, const Node& data, std::uint64_t length) {
  const std::optional<common::StoredBytes> bytes = interpreter.bytes_of(data);
  if (!bytes || bytes->length != length) {
    fail_pickle("an array needs ", length, " bytes and has ", bytes ? bytes->length : 0);
  }
  return *bytes;
}

// `axes` gives, for each axis of the result, the one that it is as the elements are stored.
Object array_of(Interpreter& interpreter, const Node& data, const Dtype& dtype, Extents stored,
                Extents axes) {
  return {.sort = Sort::Tensor,
          .make_tensor = [&, dtype, stored = std::move(stored), axes = std::move(axes)] {
            const Extents strides = common::row_major_strides(stored, dtype.type->width());
            common::StoredArray array{
                .bytes = elements_of(interpreter, data, common::array_length(stored, *dtype.type)),
                .type = *dtype.type,
                .shape = {},
                .big_endian = dtype.big_endian};
            for (const std::uint64_t axis : axes) {
              array.shape.push_back(stored[axis]);
              array.strides.push_back(strides[axis]);
            }
            return tensor_of(std::move(array));
          }};
}

Extents ascending_axes(std::size_t rank) {
  Extents axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Object array_in_order(Interpreter& interpreter, const Node& data, const Dtype& dtype, Extents shape,
                      bool fortran) {
  Extents axes = ascending_axes(shape.size());
  if (fortran) {
    std::ranges::reverse(shape);
    std::ranges::reverse(axes);
  }
  return array_of(interpreter, data, dtype, std::move(shape), std::move(axes));
}

// The arguments start with the class. The state is (version, shape, dtype, Fortran order, data).
Rebuilt reconstruct(Interpreter& interpreter, Nodes arguments, const Node* state) {
  if (arguments.empty() || state == nullptr) {
    return std::nullopt;
  }
  if (const std::string name = name_of(*arguments[0]);
      std::ranges::count(array_classes, name) == 0) {
    return lost_tensor(name.empty() ? "a subclass of numpy.ndarray" : name);
  }
  const Nodes fields = state->as_sequence(5, "an array's state");
  const Extents shape = interpreter.extents_of(*fields[1], "an array's shape");
  const Dtype dtype(interpreter, *fields[2]);
  if (dtype.type != nullptr) {
    return array_in_order(interpreter, *fields[4], dtype, shape, fields[3]->bits != 0);
  }
  if (!dtype.code.starts_with('O') || shape.size() > 1) {
    return dtype.unreadable();
  }
  const Nodes items = fields[4]->as_sequence(shape.empty() ? 1 : 0, "an array's objects");
  return shape.empty() ? interpreter.interpret(*items[0]) : list_of(items);
}

// Of a bool, an integer or a real number.
Value number_of(const common::ElementType& type, std::uint64_t bits) {
  const auto word = static_cast<std::uint32_t>(bits);
  const std::uint64_t spare = 64 - type.bits();
  if (!type.logical.empty()) {
    return Value::boolean(bits != 0);
  }
  switch (type.dtype) {
    case ZT_DTYPE_F16:
      return Value::real(sdk::f16.decode(word));
    case ZT_DTYPE_BF16:
      return Value::real(sdk::bf16.decode(word));
    case ZT_DTYPE_F32:
      return Value::real(std::bit_cast<float>(word));
    case ZT_DTYPE_F64:
      return Value::scalar(ZT_KIND_FLOAT, bits);
    default:
      return type.dtype >= ZT_DTYPE_I8
                 ? Value::integer(static_cast<std::int64_t>(bits << spare) >> spare)
                 : Value::integer(bits);
  }
}

// Of numpy.str_ or numpy.bytes_.
Object string_of(Interpreter& interpreter, const Dtype& dtype, const common::StoredBytes& stored) {
  interpreter.job().check_limit(ZT_LIMIT_STRING_BYTES, stored.length, "a string in the pickle");
  interpreter.spend(stored.length);
  std::string bytes = stored.text(0, stored.length);
  if (dtype.code.starts_with('S')) {
    return scalar(Value::bytes(sdk::as_bytes(bytes)));
  }
  common::swap_bytes(std::as_writable_bytes(std::span(bytes)), dtype.big_endian ? 4 : 1);
  return scalar(Value::text(utf8_of_utf32(bytes)));
}

// The high half of each float32, which is all that it has if it was widened from bfloat16.
sdk::Tensor narrowed(const sdk::Tensor& wide) {
  constexpr common::ElementType bfloat16{"bfloat16", ZT_DTYPE_BF16};
  return tensor_of({common::bytes_of_part(wide.parts[0]).after(bfloat16.width()), bfloat16,
                    wide.shape, common::row_major_strides(wide.shape, sizeof(float))});
}

sdk::Tensor with_dtype(sdk::Tensor tensor, const common::ElementType* type) {
  if (tensor.parts.size() != 1 || (type != nullptr && type->describes(tensor.parts[0]))) {
    return tensor;
  }
  const sdk::Part& part = tensor.parts[0];
  if (type != nullptr && type->dtype == ZT_DTYPE_BF16 && part.dtype == ZT_DTYPE_F32 &&
      part.type.empty()) {
    return narrowed(tensor);
  }
  tensor.parts.clear();
  tensor.unreadable = "it is stored in another type than it had on its device";
  return tensor;
}

}  // namespace

Rebuilt numpy_array(const Call& call) {
  return reconstruct(call.interpreter, call.arguments, call.node.state);
}

// (NumPy's function, its arguments, the state, ...)
Rebuilt numpy_array_by_dill(const Call& call) {
  const Nodes given = call.at_least(3);
  return reconstruct(call.interpreter, given[1]->items, given[2]);
}

// (data, dtype, shape, "C" or "F"), or "K" and then the axes.
Rebuilt numpy_array_in_buffer(const Call& call) {
  const Nodes given = call.at_least(4);
  const Dtype dtype(call.interpreter, *given[1]);
  if (dtype.type == nullptr) {
    return dtype.unreadable();
  }
  const Extents shape = call.interpreter.extents_of(*given[2], "an array's shape");
  if (given.size() == 4 || given[4]->kind == Kind::None) {
    return array_in_order(call.interpreter, *given[0], dtype, shape, given[3]->text == "F");
  }
  const Extents axes = call.interpreter.extents_of(*given[4], "an array's axes");
  if (!std::ranges::is_permutation(axes, ascending_axes(shape.size()))) {
    fail_pickle("an array's order of axes does not fit its shape");
  }
  return array_of(call.interpreter, *given[0], dtype, shape, axes);
}

// (dtype, data)
Rebuilt numpy_scalar(const Call& call) {
  const Nodes given = call.at_least(2);
  const Dtype dtype(call.interpreter, *given[0]);
  if (dtype.type == nullptr) {
    const auto stored =
        dtype.code.find_first_of("US") == 0 ? call.interpreter.bytes_of(*given[1]) : std::nullopt;
    return stored ? string_of(call.interpreter, dtype, *stored) : dtype.unreadable();
  }
  // No attribute has such a type.
  if (!dtype.type->logical.empty() && dtype.type->logical != "bool") {
    return array_of(call.interpreter, *given[1], dtype, {}, {});
  }
  std::string bytes = elements_of(call.interpreter, *given[1], dtype.type->width()).text(0, 8);
  if (dtype.big_endian) {
    std::ranges::reverse(bytes);
  }
  return scalar(number_of(*dtype.type, common::little_endian(bytes)));
}

// (an array or a tensor, the dtype that it had, the device, ...)
Rebuilt device_tensor(const Call& call) {
  const Nodes given = call.at_least(2);
  Object data = call.interpreter.interpret(*given[0]);
  if (data.sort != Sort::Tensor || call.node.state != nullptr) {
    return std::nullopt;
  }
  data.make_tensor = [make = std::move(data.make_tensor), type = find_dtype(given[1]->text)] {
    return with_dtype(make(), type);
  };
  return data;
}

}  // namespace zt::pickle
