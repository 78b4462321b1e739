// Safetensors' dtypes. Plain numbers are storage types; every other name is an alias in the
// vocabulary, so a profile adds a dtype without a change here.
#pragma once

#include <map>

#include "zt/sdk/job.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::safetensors {

struct ElementType {
  zt_dtype dtype = ZT_DTYPE_U8;
  std::string logical{};
  std::uint64_t bits = 0;  // 0 if the dtype is unknown
};

// Remembers the vocabulary's answers. For one thread.
class DTypes {
 public:
  explicit DTypes(const sdk::Job& job) : job_(job) {}

  const ElementType& find(const std::string& name);
  // Refuses a tensor that Safetensors cannot hold.
  std::string name_of(const sdk::Tensor& tensor);

 private:
  sdk::Job job_;
  std::map<std::string, ElementType> types_;
  std::map<std::string, std::string> names_;  // by logical type
};

// The order in which the safetensors package writes tensors: by dtype, widest first, which keeps
// all of them aligned, and then by name.
using SortKey = std::tuple<std::size_t, std::string_view, std::string_view>;
SortKey sort_key(std::string_view dtype, std::string_view name);

}  // namespace zt::safetensors
