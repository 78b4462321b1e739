// Zarr's data types, and what each is in the host's vocabulary.
#pragma once

#include "zt/sdk/tensor.hpp"

namespace zt::zarr {

enum class Family : std::uint8_t { Bool, Unsigned, Signed, Float, Complex };

struct DataType {
  std::string_view name;
  zt_dtype dtype = ZT_DTYPE_U8;
  std::string_view logical_type{};
  Family family = Family::Unsigned;
  std::uint64_t (*nearest)(double) = nullptr;  // the bits of a float
  bool is_extension = false;                   // the zarr package cannot open it

  // Of a number, or of one half of a complex number.
  std::size_t word_width() const { return sdk::dtypes.at(dtype).width; }
  std::size_t width() const { return word_width() * (family == Family::Complex ? 2 : 1); }
};

// Each gives null if there is none.
const DataType* find_data_type(std::string_view name);
const DataType* find_data_type(zt_dtype dtype, std::string_view logical_type);
// `width` is 1, 2, 4 or 8.
const DataType& unsigned_type(std::size_t width);

// One little-endian element, from any form that `fill_value` may have.
std::string parse_fill_value(const DataType& type, const sdk::Value& json);
// The `fill_value` whose bits are all zero.
sdk::Value zero_fill_value(const DataType& type);

}  // namespace zt::zarr
