// Builds NumPy's .npy files by the specification.
#pragma once

#include "support/damage.hpp"

namespace zt::testing {

inline std::string npy_file(const std::string& header, const std::string& elements,
                            unsigned version = 1) {
  return "\x93NUMPY" + little(version, 2) + little(header.size(), version == 1 ? 2 : 4) + header +
         elements;
}

}  // namespace zt::testing
