// Making lifted tensors from dense ones, and dense ones from them. Nothing is read until the result
// is.
#pragma once

#include "common/scaled/format.hpp"
#include "zt/sdk/source.hpp"

namespace zt::scaled {

// The bytes of a tensor with one part, as a part of another. Without a type it keeps its own.
struct NewPart {
  NewPart(std::string part, sdk::TensorHandle bytes, std::string_view new_type = {})
      : name(std::move(part)),
        source(std::move(bytes)),
        type(new_type.empty() ? type_of(source->parts.at(0)) : new_type) {}

  std::string name;
  sdk::TensorHandle source;
  std::string type;
};

// `tensor` has no parts yet.
sdk::TensorHandle join_parts(const sdk::Job& job, sdk::Tensor tensor,
                             const std::vector<NewPart>& parts);

// One part's bytes as a dense tensor. Without a type it keeps the part's.
sdk::TensorHandle take_part(const sdk::Job& job, const sdk::PartSource& source, std::string name,
                            Shape shape, std::string_view type = {});

// A vector of these bytes.
sdk::TensorHandle constant(const sdk::Job& job, std::string name, std::string_view type,
                           sdk::Bytes bytes);

// A vector of `length` bytes, of which fill(offset, out) gives whole slabs.
sdk::TensorHandle computed_bytes(const sdk::Job& job, const sdk::TensorHandle& input,
                                 std::uint64_t length, std::uint64_t slab,
                                 std::function<void(std::uint64_t, sdk::MutableBytes)> fill);

// The values in f32, which holds them exactly. A later dequantization gives them its own type.
sdk::TensorHandle widened(const sdk::Job& job, const sdk::TensorHandle& tensor);
// Tells the user that this was done to the named weights, if there are any.
void warn_of_widening(const sdk::Job& job, std::string_view runtime,
                      const std::vector<std::string>& names);

}  // namespace zt::scaled
