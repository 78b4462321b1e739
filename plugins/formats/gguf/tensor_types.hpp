// ggml's tensor types. Plain numbers are storage types; every other id is an alias in the
// vocabulary, so a profile adds a type without a change here.
#pragma once

#include <map>

#include "zt/sdk/job.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::gguf {

struct TensorType {
  sdk::Tensor pattern;  // all that tensors of this type share, with their one part
  std::uint64_t block_elements = 1;
  std::uint64_t block_bytes = 0;  // 0 if it has parts, or is unknown and `pattern` unreadable

  // Its parts lie one after another, and their lengths are the host's to say.
  bool has_parts = false;

  bool is_known() const { return block_bytes != 0 || has_parts; }
  bool is_quantized() const { return pattern.layout != "dense"; }
  // In GGUF no block crosses from one row into the next.
  void check_rows(std::string_view tensor, std::span<const std::uint64_t> shape,
                  zt_error_kind kind) const;
};

// Remembers the vocabulary's answers. For one thread.
class TensorTypes {
 public:
  explicit TensorTypes(const sdk::Job& job) : job_(job) {}

  const TensorType& find(std::uint32_t id);
  // Refuses a tensor for which ggml has no type.
  std::uint32_t id_of(const sdk::Tensor& tensor);

  // For a type that has parts: those of a tensor, in the order in which they are stored.
  std::vector<sdk::Part> parts_of(const TensorType& type, std::string_view tensor,
                                  std::span<const std::uint64_t> shape) const;
  // The positions of the tensor's parts, in that order.
  std::vector<std::size_t> part_order(const sdk::Tensor& tensor, std::uint32_t id);

 private:
  sdk::Job job_;
  std::map<std::uint32_t, TensorType> types_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> ids_;  // by layout and logical type
};

}  // namespace zt::gguf
