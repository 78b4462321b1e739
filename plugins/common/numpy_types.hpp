// NumPy's element types, by their codes without the byte order.
#pragma once

#include "common/stored_array.hpp"

namespace zt::common {

inline constexpr auto numpy_types = std::to_array<ElementType>({
    {"b1", ZT_DTYPE_U8, "bool"},
    {"u1", ZT_DTYPE_U8},
    {"u2", ZT_DTYPE_U16},
    {"u4", ZT_DTYPE_U32},
    {"u8", ZT_DTYPE_U64},
    {"i1", ZT_DTYPE_I8},
    {"i2", ZT_DTYPE_I16},
    {"i4", ZT_DTYPE_I32},
    {"i8", ZT_DTYPE_I64},
    {"f2", ZT_DTYPE_F16},
    {"f4", ZT_DTYPE_F32},
    {"f8", ZT_DTYPE_F64},
    {"c8", ZT_DTYPE_F32, "complex64", 64},
    {"c16", ZT_DTYPE_F64, "complex128", 128},
});

// As MLX and ml_dtypes write it into a file. Two bytes that are really void have no byte order.
inline constexpr ElementType numpy_bfloat16{"V2", ZT_DTYPE_BF16};

}  // namespace zt::common
