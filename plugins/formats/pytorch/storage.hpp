// The two forms that torch.save writes: each is a pickle, and the storages that it refers to.
#pragma once

#include <unordered_map>

#include "pytorch/pickle.hpp"

namespace zt::pytorch {

// The older form starts with a pickle of this number.
inline constexpr std::string_view plain_magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
// It follows the protocol, and from protocol 4 on a frame's length.
inline constexpr std::array<std::uint64_t, 2> plain_magic_offsets = {2, 11};

struct SavedFile {
  std::unique_ptr<const Pickle> pickle;
  std::unordered_map<std::string, common::StoredBytes> storages;  // by key
  bool big_endian = false;
};

bool looks_like_torch_file(const sdk::File& file);
SavedFile read_torch_file(const sdk::Job& job, const sdk::File& file);

// What a Persistent node says.
struct StorageId {
  explicit StorageId(const Node& persistent);

  std::string key;
  std::string_view class_name;
  std::uint64_t count = 0;  // of elements
  std::uint64_t first = 0;  // element; the earliest files had views of storages
};

}  // namespace zt::pytorch
