// Tensors, parts and readers: see zt/abi/tensor.h, which explains every field.
#pragma once

#include <array>

#include "zt/sdk/file.hpp"

namespace zt::sdk {

struct DTypeInfo {
  std::string_view name;
  std::size_t width;
};

// Indexed by zt_dtype.
inline constexpr std::array<DTypeInfo, 12> dtypes = {{{"u8", 1},
                                                      {"u16", 2},
                                                      {"u32", 4},
                                                      {"u64", 8},
                                                      {"i8", 1},
                                                      {"i16", 2},
                                                      {"i32", 4},
                                                      {"i64", 8},
                                                      {"f16", 2},
                                                      {"bf16", 2},
                                                      {"f32", 4},
                                                      {"f64", 8}}};

constexpr std::optional<zt_dtype> parse_dtype(std::string_view name) {
  for (zt_dtype dtype = 0; dtype < dtypes.size(); ++dtype) {
    if (dtypes[dtype].name == name) {
      return dtype;
    }
  }
  return std::nullopt;
}

class Reader {
 public:
  virtual ~Reader() = default;
  virtual void read(std::uint64_t offset, MutableBytes out) const = 0;
  virtual std::uint64_t granule() const { return 0; }
  virtual bool sequential() const { return false; }
};

struct Part {
  std::string name = "data";
  zt_dtype dtype = ZT_DTYPE_U8;
  std::string type{};
  std::uint64_t length = 0;
  std::string digest{};
  File file{};
  std::uint64_t offset = 0;
  std::string encoding{};
  std::uint64_t stored_length = 0;
  std::shared_ptr<const Reader> reader{};
};

struct Tensor {
  std::string name{};
  std::vector<std::uint64_t> shape{};
  std::string layout = "dense";
  Value attributes{};
  std::vector<Part> parts{};
  std::string native_type{};
  bool native_reversed = false;
  std::string unreadable{};
  Value origin{};

  // Null if there is no such part.
  const Part* find(std::string_view part_name) const {
    for (const Part& part : parts) {
      if (part.name == part_name) {
        return &part;
      }
    }
    return nullptr;
  }
};

}  // namespace zt::sdk
