// libhdf5's errors as exceptions, and its identifiers as owners.
#pragma once

#include <hdf5.h>

#include <utility>

namespace zt::hdf5::helper {

// Throws why the library's last call failed.
[[noreturn]] void fail_call();

template <class Status>
Status check(Status status) {
  if (status < 0) {
    fail_call();
  }
  return status;
}

// Owns any identifier of the library's.
class Id {
 public:
  explicit Id(hid_t id) : id_(check(id)) {}
  Id(Id&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  ~Id() {
    if (id_ != H5I_INVALID_HID) {
      H5Idec_ref(id_);
    }
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

}  // namespace zt::hdf5::helper
