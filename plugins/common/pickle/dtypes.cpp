#include "common/pickle/dtypes.hpp"

#include <algorithm>

namespace zt::pickle {
namespace {

constexpr auto rows = std::to_array<TorchType>({
    {{"float32", ZT_DTYPE_F32}, "FloatStorage"},
    {{"bfloat16", ZT_DTYPE_BF16}, "BFloat16Storage"},
    {{"float16", ZT_DTYPE_F16}, "HalfStorage"},
    {{"float64", ZT_DTYPE_F64}, "DoubleStorage"},
    {{"int8", ZT_DTYPE_I8}, "CharStorage"},
    {{"int16", ZT_DTYPE_I16}, "ShortStorage"},
    {{"int32", ZT_DTYPE_I32}, "IntStorage"},
    {{"int64", ZT_DTYPE_I64}, "LongStorage"},
    {{"uint8", ZT_DTYPE_U8}, "ByteStorage"},
    {{"uint8", ZT_DTYPE_U8}, "UntypedStorage"},
    {{"uint16", ZT_DTYPE_U16}},
    {{"uint32", ZT_DTYPE_U32}},
    {{"uint64", ZT_DTYPE_U64}},
    {{"bool", ZT_DTYPE_U8, "bool"}, "BoolStorage"},
    {{"complex64", ZT_DTYPE_F32, "complex64", 64}, "ComplexFloatStorage"},
    {{"complex128", ZT_DTYPE_F64, "complex128", 128}, "ComplexDoubleStorage"},
    {{"float8_e4m3fn", ZT_DTYPE_U8, "f8_e4m3fn"}},
    {{"float8_e4m3fnuz", ZT_DTYPE_U8, "f8_e4m3fnuz"}},
    {{"float8_e5m2", ZT_DTYPE_U8, "f8_e5m2"}},
    {{"float8_e5m2fnuz", ZT_DTYPE_U8, "f8_e5m2fnuz"}},
    {{"float8_e8m0fnu", ZT_DTYPE_U8, "f8_e8m0"}},
    {{"float4_e2m1fn_x2", ZT_DTYPE_U8, pair_type}},
    // The codes of quantized tensors.
    {{"int8", ZT_DTYPE_I8}, "QInt8Storage"},
    {{"int32", ZT_DTYPE_I32}, "QInt32Storage"},
    {{"uint8", ZT_DTYPE_U8}, "QUInt8Storage"},
    {{"uint8", ZT_DTYPE_U8}, "QUInt4x2Storage"},
    {{"uint8", ZT_DTYPE_U8}, "QUInt2x4Storage"},
});

// The module varies: torch, torch.cuda, torch.storage.
std::string_view name_in_torch(std::string_view global) {
  constexpr std::size_t longest = 200;
  return global.starts_with("torch.") && global.size() <= longest
             ? global.substr(global.rfind('.') + 1)
             : "";
}

}  // namespace

const common::ElementType* find_dtype(std::string_view global) {
  const std::string_view name = name_in_torch(global);
  for (const TorchType& row : rows) {
    if (row.type.name == name) {
      return &row.type;
    }
  }
  return nullptr;
}

const TorchType* find_storage_class(std::string_view global) {
  const std::string_view name = name_in_torch(global);
  const auto* row = std::ranges::find(rows, name, &TorchType::storage_class);
  return name.empty() || row == rows.end() ? nullptr : row;
}

const TorchType& storage_class(std::string_view global) {
  const TorchType* row = find_storage_class(global);
  if (row == nullptr) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "it has a storage of the unknown class '",
              global.substr(0, 200), "'");
  }
  return *row;
}

const TorchType* torch_type_of(const sdk::Part& part) {
  const auto* row =
      std::ranges::find_if(rows, [&](const TorchType& each) { return each.type.describes(part); });
  return row == rows.end() ? nullptr : row;
}

}  // namespace zt::pickle
