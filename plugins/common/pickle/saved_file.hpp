// The forms that torch.save writes: each is a pickle, and the storages that it refers to.
#pragma once

#include <unordered_map>

#include "common/pickle/pickle.hpp"

namespace zt::pickle {

// The older form starts with a pickle of this number.
inline constexpr std::string_view plain_magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
// It follows the protocol, and from protocol 4 on a frame's length.
inline constexpr std::array<std::uint64_t, 2> plain_magic_offsets = {2, 11};

struct SavedFile {
  std::unique_ptr<const Pickle> pickle;
  std::unordered_map<std::string, common::StoredBytes> storages{};  // by key
  bool big_endian = false;
  // The zip form's other members, such as TorchScript's code, by their names in its one folder.
  std::unordered_map<std::string, common::StoredBytes> members{};
  // By key. The tar form describes its tensors outside the pickle.
  std::unordered_map<std::string, common::StoredArray> tensors{};
  std::uint64_t spare_bytes = 0;  // as further saves into the same file leave them
};

bool is_zip_form(const sdk::Job& job, const sdk::File& file);
// By its first bytes, since protocols 0 and 1 have no magic.
bool starts_as_pickle(const common::StoredBytes& bytes);

// The zip form, the older form, or a pickle with nothing around it.
SavedFile read_saved_file(const sdk::Job& job, const common::StoredBytes& bytes);
SavedFile read_plain_form(const sdk::Job& job, common::StoredBytes rest);

// Gives the elements that follow their count at the start of `rest`, and moves `rest` past them.
common::StoredBytes take_storage(common::StoredBytes& rest, std::uint64_t count,
                                 std::uint64_t width);

// What a Persistent node says.
struct StorageId {
  explicit StorageId(const Node& persistent);

  std::string key;
  std::string_view class_name;
  std::uint64_t count = 0;  // of elements
  std::uint64_t first = 0;  // element; the earliest files had views of storages
};

}  // namespace zt::pickle
