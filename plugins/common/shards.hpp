// A model cut into several files: their names, and which tensors go into each.
#pragma once

#include "zt/sdk/tensor.hpp"

namespace zt::common {

// HEAD-00001-of-00003TAIL
struct ShardName {
  std::string head;
  std::uint64_t number = 1;
  std::uint64_t count = 1;
  std::string tail;
  std::size_t digits = 5;
  std::size_t count_digits = 5;

  static std::optional<ShardName> parse(std::string_view name);
  // The name of the set's file with that number.
  std::string file_name(std::uint64_t which) const;
};

// For Sink::parse_name: the map {output, set} if `name` is a numbered shard's, and else null.
sdk::Value parse_shard_name(std::string_view name);

// Whether `name` ends with `suffix`, in either case.
bool has_suffix(std::string_view name, std::string_view suffix);

// The names of `count` files that replace the file `name`: itself, if there is only one.
std::vector<std::string> shard_names(std::string_view name, std::size_t count);

// For each file, the positions of its tensors in the model, rising.
using Cuts = std::vector<std::vector<std::size_t>>;

// Fills one file after another with at most `limit` bytes of tensors, each padded to `alignment`.
// A larger tensor gets a file to itself. A limit of 0 gives one file.
Cuts cut_by_size(std::span<const sdk::Tensor> tensors, std::uint64_t limit,
                 std::uint64_t alignment = 1);

// Puts each tensor into the file that `hint` gives, of `count`. Without a valid hint it follows the
// tensor before it. Files may stay empty.
Cuts cut_by_hints(std::span<const sdk::Tensor> tensors, std::size_t count,
                  sdk::Value (*hint)(const sdk::Tensor&));

// Of all its parts.
std::uint64_t length_of(const sdk::Tensor& tensor);

}  // namespace zt::common
