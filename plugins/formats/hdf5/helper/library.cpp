#include "hdf5/helper/library.hpp"

#include "zt/sdk/host.hpp"

namespace zt::hdf5::helper {

void fail_call() {
  const char* cause = "no reason given";
  const auto deepest = [](unsigned depth, const H5E_error2_t* error, void* out) {
    if (depth == 0 && error->desc != nullptr) {
      *static_cast<const char**>(out) = error->desc;
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, deepest, static_cast<void*>(&cause));
  sdk::fail(ZT_ERROR_MALFORMED, "libhdf5 cannot read it (", cause,
            "): the file is cut short, damaged, or newer than libhdf5 ", H5_VERS_MAJOR, ".",
            H5_VERS_MINOR);
}

}  // namespace zt::hdf5::helper
