// The tensors that a plugin's sink is given, and which of their parts it has consumed.
#pragma once

#include <atomic>
#include <deque>

#include "bridge/marshal.hpp"

namespace zt {

// Once constructed, it is safe to use from many threads.
class SinkParts {
 public:
  // The tensors must outlive it.
  explicit SinkParts(std::span<const TensorInfo> tensors);

  // Their readers count the bytes that are read.
  std::span<const zt_tensor* const> exported() const { return tensor_pointers_; }
  // For a part that was placed or streamed.
  void mark_consumed(std::size_t tensor, std::size_t part);
  // The first tensor with a part that was neither marked nor read at its full length, or null.
  const TensorInfo* find_unconsumed() const;

 private:
  struct CountedPart {
    CountedPart(const TensorInfo& owner, const zt_part& uncounted);

    const TensorInfo& tensor;
    const zt_reader& source;
    zt_reader reader;
    zt_part part;
    std::atomic<std::uint64_t> consumed_bytes = 0;
  };

  std::deque<bridge::ExportedTensor> uncounted_;
  std::deque<CountedPart> parts_;        // of all tensors, in order
  std::vector<std::size_t> first_part_;  // of each tensor
  std::vector<const zt_part*> part_pointers_;
  std::vector<zt_tensor> tensors_;
  std::vector<const zt_tensor*> tensor_pointers_;
};

}  // namespace zt
