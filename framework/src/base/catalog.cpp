#include "zt/catalog.hpp"

#include "zt/sdk/tensor.hpp"

namespace zt {

static_assert(static_cast<zt_dtype>(DType::F64) == ZT_DTYPE_F64, "DType follows zt_dtype");

std::string_view to_string(DType dtype) {
  return sdk::dtypes.at(static_cast<std::size_t>(dtype)).name;
}

std::optional<DType> parse_dtype(std::string_view name) {
  const auto dtype = sdk::parse_dtype(name);
  return dtype ? std::optional(static_cast<DType>(*dtype)) : std::nullopt;
}

std::size_t width(DType dtype) { return sdk::dtypes.at(static_cast<std::size_t>(dtype)).width; }

std::string_view to_string(SourceKind kind) {
  static constexpr std::array<std::string_view, 5> names = {"file", "sharded", "folder",
                                                            "repository", "merged"};
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace zt
