// HDF5's types and shapes. The caller holds a Turn.
#pragma once

#include "common/stored_array.hpp"
#include "hdf5/library.hpp"

namespace zt::hdf5 {

struct NumberType {
  common::ElementType element;
  bool big_endian = false;
};

// Integers, IEEE floats and bfloat16, and h5py's spellings of bool and complex numbers.
std::optional<NumberType> number_type(hid_t type);
// Such as "string" or "compound".
std::string_view class_name(hid_t type);

// Nothing for the null dataspace, which has not even a scalar.
std::optional<common::Extents> shape_of(hid_t space);

}  // namespace zt::hdf5
