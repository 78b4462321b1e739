#include "hdf5/library.hpp"

#include <algorithm>

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

namespace zt::hdf5 {
namespace {

// The library's state is the process's, so this is too. A Turn guards all of it.
struct Shared {
  std::recursive_mutex mutex;
  std::exception_ptr failure;
  const sdk::File* opening = nullptr;  // the only file that the driver will open
  sdk::MutableBytes lent;              // a read into this is noted and not done
  std::optional<std::uint64_t> noted;
};

Shared& shared() {
  static Shared state;
  return state;
}

struct OpenFile : H5FD_t {
  sdk::File file;
  haddr_t allocated = 0;
};

H5FD_t* open(const char* /*name*/, unsigned /*flags*/, hid_t /*access*/, haddr_t /*most*/) {
  const sdk::File* file = shared().opening;
  return file == nullptr ? nullptr : new (std::nothrow) OpenFile{{}, *file};
}

herr_t read(H5FD_t* handle, H5FD_mem_t /*type*/, hid_t /*transfer*/, haddr_t offset, size_t length,
            void* buffer) noexcept {
  if (buffer == shared().lent.data() && length == shared().lent.size()) {
    shared().noted = offset;
    return 0;
  }
  return callback([&] {
    static_cast<OpenFile*>(handle)->file.read(offset, {static_cast<std::byte*>(buffer), length});
  });
}

hid_t register_driver() {
  H5FD_class_t driver{};
#if H5_VERSION_GE(1, 13, 2)
  driver.version = H5FD_CLASS_VERSION;
  driver.value = 511;  // the last of those that need no registration
#endif
  driver.name = "ztconvert";
  driver.maxaddr = INT64_MAX;
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.open = open;
  driver.close = [](H5FD_t* handle) {
    delete static_cast<OpenFile*>(handle);
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* handle, H5FD_mem_t) {
    return static_cast<const OpenFile*>(handle)->allocated;
  };
  driver.set_eoa = [](H5FD_t* handle, H5FD_mem_t, haddr_t end) {
    static_cast<OpenFile*>(handle)->allocated = end;
    return 0;
  };
  driver.get_eof = [](const H5FD_t* handle, H5FD_mem_t) -> haddr_t {
    return static_cast<const OpenFile*>(handle)->file.length();
  };
  driver.read = read;
  driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, size_t, const void*) { return -1; };
  check(H5PLset_loading_state(0));
  return check(H5FDregister(&driver));
}

}  // namespace

Turn::Turn() : lock_(shared().mutex) {
  // After a damaged file, the library's own clean-up at exit can complain or crash.
  [[maybe_unused]] static const herr_t once = H5dont_atexit();
  shared().failure = nullptr;
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // a setting of each thread
}

void keep_failure() { shared().failure = std::current_exception(); }

void fail_call() {
  if (shared().failure) {
    std::rethrow_exception(std::exchange(shared().failure, nullptr));
  }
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

Id::Id(hid_t id)
    : id_(new hid_t(check(id)), [](const hid_t* owned) {
        const Turn turn;
        H5Idec_ref(*owned);
        delete owned;
      }) {}

Id open_file(const sdk::File& file) {
  static const hid_t driver = register_driver();
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  // The cache of headers counts their size in the file, and in memory they take many times that.
  H5AC_cache_config_t cache{};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  check(H5Pget_mdc_config(access, &cache));
  cache.min_size = cache.initial_size = 512U << 10;
  cache.incr_mode = H5C_incr__off;
  cache.decr_mode = H5C_decr__off;
  check(H5Pset_driver(access, driver, nullptr));
  check(H5Pset_cache(access, 0, 0, 0, 0));  // each open dataset would keep its own chunks
  check(H5Pset_mdc_config(access, &cache));
  shared().opening = &file;
  const hid_t id = H5Fopen("input", H5F_ACC_RDONLY, access);
  shared().opening = nullptr;
  return Id(id);
}

Id OpenDatasets::at(haddr_t address) {
  constexpr std::size_t most = 16;
  for (const auto& [known, dataset] : recent_) {
    if (known == address) {
      return dataset;
    }
  }
  if (recent_.size() == most) {
    recent_.erase(recent_.begin());
  }
  return recent_.emplace_back(address, Id(H5Oopen_by_addr(file_, address))).second;
}

// H5Dget_chunk_info_by_coord walks the whole index for each chunk, so the address is taken from
// the read that H5Dread_chunk asks of the driver.
ChunkPlace locate_chunk(hid_t dataset, const hsize_t* origin, sdk::MutableBytes buffer) {
  ChunkPlace place;
  shared().lent = buffer;
  shared().noted.reset();
  const herr_t status =
      H5Dread_chunk(dataset, H5P_DEFAULT, origin, &place.skipped_filters, buffer.data());
  shared().lent = {};
  check(status);
  if (!shared().noted) {
    sdk::fail(ZT_ERROR_PLUGIN, "libhdf5 did not tell where a chunk is");
  }
  place.offset = *shared().noted;
  return place;
}

}  // namespace zt::hdf5
