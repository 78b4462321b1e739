#include "hdf5/helper/types.hpp"

#include <algorithm>

#include "zt/sdk/tensor.hpp"

namespace zt::hdf5::helper {
namespace {

struct FloatRow {
  zt_dtype dtype;
  std::size_t exponent_bits;
};

constexpr auto floats = std::to_array<FloatRow>(
    {{ZT_DTYPE_F16, 5}, {ZT_DTYPE_BF16, 8}, {ZT_DTYPE_F32, 8}, {ZT_DTYPE_F64, 11}});

std::optional<zt_dtype> float_dtype(hid_t type, std::size_t bits) {
  std::array<std::size_t, 5> fields{};  // sign, exponent and its size, mantissa and its size
  check(H5Tget_fields(type, fields.data(), &fields[1], &fields[2], &fields[3], &fields[4]));
  for (const auto& [dtype, exponent] : floats) {
    const std::size_t mantissa = bits - 1 - exponent;
    if (sdk::dtypes[dtype].width * 8 == bits &&
        fields == std::array<std::size_t, 5>{bits - 1, mantissa, exponent, 0, mantissa} &&
        H5Tget_ebias(type) == (1U << (exponent - 1)) - 1 && H5Tget_norm(type) == H5T_NORM_IMPLIED) {
      return dtype;
    }
  }
  return std::nullopt;
}

std::optional<TypeInfo> real_type(hid_t type) {
  const H5T_class_t sort = H5Tget_class(type);
  const std::size_t bits = H5Tget_size(type) * 8;
  if ((sort != H5T_INTEGER && sort != H5T_FLOAT) || H5Tget_precision(type) != bits ||
      H5Tget_offset(type) != 0 || H5Tget_order(type) == H5T_ORDER_VAX) {
    return std::nullopt;
  }
  const std::optional<zt_dtype> dtype =
      sort == H5T_FLOAT
          ? float_dtype(type, bits)
          : sdk::parse_dtype(sdk::concat(H5Tget_sign(type) == H5T_SGN_NONE ? "u" : "i", bits));
  if (!dtype) {
    return std::nullopt;
  }
  return TypeInfo{std::string(sdk::dtypes[*dtype].name), bits / 8,
                  H5Tget_order(type) == H5T_ORDER_BE};
}

std::optional<TypeInfo> bool_type(hid_t type) {
  const auto is = [&](const char* name, std::uint8_t wanted) {
    std::uint8_t value = 0;
    return H5Tenum_valueof(type, name, &value) >= 0 && value == wanted;
  };
  if (H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 && is("FALSE", 0) && is("TRUE", 1)) {
    return TypeInfo{"bool", 1};
  }
  return std::nullopt;
}

std::optional<TypeInfo> complex_type(hid_t type) {
  if (H5Tget_nmembers(type) != 2 || H5Tget_member_index(type, "r") != 0 ||
      H5Tget_member_index(type, "i") != 1) {
    return std::nullopt;
  }
  const Id real(H5Tget_member_type(type, 0));
  const std::optional<TypeInfo> half = real_type(real);
  if (!half || (half->name != "f32" && half->name != "f64")) {
    return std::nullopt;
  }
  const std::uint64_t word = half->size;
  if (H5Tequal(real, Id(H5Tget_member_type(type, 1))) <= 0 || H5Tget_size(type) != 2 * word ||
      H5Tget_member_offset(type, 0) != 0 || H5Tget_member_offset(type, 1) != word) {
    return std::nullopt;
  }
  return TypeInfo{word == 4 ? "complex64" : "complex128", 2 * word, half->big_endian};
}

std::optional<TypeInfo> number_type(hid_t type) {
  const H5T_class_t sort = H5Tget_class(type);
  if (sort == H5T_ENUM) {
    return bool_type(type);
  }
  return sort == H5T_COMPOUND ? complex_type(type) : real_type(type);
}

std::string_view class_name(hid_t type) {
  // Indexed by H5T_class_t.
  constexpr auto names = std::to_array<std::string_view>(
      {"integer of an odd size", "float of an odd layout", "time", "string", "bitfield", "opaque",
       "compound", "reference", "enum", "variable-length", "array"});
  const auto sort = static_cast<std::size_t>(H5Tget_class(type));
  return sort < names.size() ? names[sort] : "unknown";
}

}  // namespace

TypeInfo describe_type(hid_t type) {
  return number_type(type).value_or(TypeInfo{std::string(class_name(type)), H5Tget_size(type)});
}

Shape shape_of(hid_t space) {
  if (H5Sget_simple_extent_type(space) == H5S_NULL) {
    return std::nullopt;
  }
  std::vector<hsize_t> dims(check(H5Sget_simple_extent_ndims(space)));
  std::vector<hsize_t> most(dims.size());
  check(H5Sget_simple_extent_dims(space, dims.data(), most.data()));
  // libhdf5 1.10 lets this pass, and would make up the rest from fill values.
  if (!std::ranges::equal(dims, most, std::less_equal())) {
    sdk::fail(ZT_ERROR_MALFORMED, "a shape exceeds its own maximum: the file is damaged");
  }
  return Numbers(dims.begin(), dims.end());
}

}  // namespace zt::hdf5::helper
