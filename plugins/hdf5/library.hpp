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

// Throws why the last call failed: a callback's error if one did, or else the library's.
[[noreturn]] void fail_call();

// Keeps the exception that is being handled for `fail_call`.
void keep_failure();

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

// Runs the body of one of the library's callbacks, through which no exception may pass.
template <class Body>
herr_t callback(const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (...) {
    keep_failure();
    return -1;
  }
}

Id open_file(const sdk::File& file);

// An open dataset takes tens of kilobytes, so only the last few stay open. The caller holds a Turn.
class OpenDatasets {
 public:
  explicit OpenDatasets(Id file) : file_(std::move(file)) {}
  Id at(haddr_t address);

 private:
  Id file_;
  std::vector<std::pair<haddr_t, Id>> recent_;
};

// Where the chunk that starts at the element `origin` lies in the file, and the filters that were
// skipped for it. Its bytes are not read; `buffer` is only lent, and must be large enough for them.
struct ChunkPlace {
  std::uint64_t offset = 0;
  std::uint32_t skipped_filters = 0;
};
ChunkPlace locate_chunk(hid_t dataset, const hsize_t* origin, sdk::MutableBytes buffer);

}  // namespace zt::hdf5
