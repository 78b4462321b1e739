// HDF5's types and shapes.
#pragma once

#include "hdf5/helper/library.hpp"
#include "hdf5/protocol.hpp"

namespace zt::hdf5::helper {

// Knows integers, IEEE floats and bfloat16, and h5py's encodings of bool and complex numbers.
TypeInfo describe_type(hid_t type);

Shape shape_of(hid_t space);

}  // namespace zt::hdf5::helper
