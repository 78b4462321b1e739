// The header of a .npy file: a magic, a version, a length and a Python literal such as
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (4, 6), }
#pragma once

#include "common/stored_array.hpp"
#include "zt/sdk/job.hpp"

namespace zt::npz {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

struct Header {
  std::string descr;  // without quotes; a structured type's list as it is written
  bool fortran_order = false;
  common::Extents shape;
  std::uint64_t length = 0;  // where the elements start
};

// Nothing if the bytes lack the magic.
std::optional<Header> read_header(const sdk::Job& job, const common::StoredBytes& bytes);

// Of version 1, in row-major order, and padded so that the elements are aligned.
std::string serialize_header(std::string_view descr, const common::Extents& shape);

}  // namespace zt::npz
