#include "hdf5/types.hpp"

namespace zt::hdf5 {

std::optional<common::ElementType> element_type(const TypeInfo& type) {
  static constexpr auto logical_types =
      std::to_array<common::ElementType>({{"bool", ZT_DTYPE_U8, "bool"},
                                          {"complex64", ZT_DTYPE_F32, "complex64", 64},
                                          {"complex128", ZT_DTYPE_F64, "complex128", 128}});
  if (const std::optional<zt_dtype> dtype = sdk::parse_dtype(type.name)) {
    return common::ElementType{sdk::dtypes[*dtype].name, *dtype};
  }
  const common::ElementType* found = common::find_type(logical_types, type.name);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

}  // namespace zt::hdf5
