// libhdf5, tamed: one thread at a time, silent, and reading only the file that the host gave.
#pragma once

#include <hdf5.h>

#include <mutex>

#include "zt/sdk/file.hpp"

namespace zt::hdf5 {

// Hold one around every call of the library. They nest.
class Turn {
 public:
  Turn();

 private:
  std::scoped_lock<std::recursive_mutex> lock_;
};

// Throws why the last call failed: the host's error if a read did, or else the library's.
[[noreturn]] void fail_call();

template <class Status>
Status check(Status status) {
  if (status < 0) {
    fail_call();
  }
  return status;
}

// Owns any identifier of the library's. The last copy may go on any thread.
class Id {
 public:
  Id() = default;
  explicit Id(hid_t id);
  operator hid_t() const { return *id_; }

 private:
  std::shared_ptr<const hid_t> id_;
};

// A callback for the library's iterations, which adds to a std::vector<std::string>.
template <class Info>
herr_t note_name(hid_t /*owner*/, const char* name, const Info* /*info*/, void* names) noexcept {
  try {
    static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    return 0;
  } catch (const std::bad_alloc&) {
    return -1;
  }
}

Id open_file(const sdk::File& file);

// Where the chunk that starts at the element `origin` lies in the file, and the filters that were
// skipped for it. Its bytes are not read; `buffer` is only lent, and must be large enough for them.
struct ChunkPlace {
  std::uint64_t offset = 0;
  std::uint32_t skipped_filters = 0;
};
ChunkPlace locate_chunk(hid_t dataset, const hsize_t* origin, sdk::MutableBytes buffer);

}  // namespace zt::hdf5
