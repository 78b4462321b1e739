#include "hdf5/helper/input_file.hpp"

#include "hdf5/helper/connection.hpp"

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

namespace zt::hdf5::helper {

struct DriverFile : H5FD_t {
  std::uint64_t length = 0;
  ResourceLimits* limits = nullptr;
  haddr_t allocated = 0;
  ChunkLocation located{};  // a read into this only records its range here
};

namespace {

// The library's callback for opening has no argument for it. It is null at any other time.
const DriverFile* file_being_opened = nullptr;

herr_t read(H5FD_t* handle, H5FD_mem_t /*type*/, hid_t /*transfer*/, haddr_t offset, size_t length,
            void* buffer) noexcept {
  DriverFile& file = *static_cast<DriverFile*>(handle);
  if (buffer == &file.located) {
    file.located = {offset, length};
  } else {
    file.limits->note_read(length);
    read_from_host(offset, {static_cast<std::byte*>(buffer), length});
  }
  return 0;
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
  driver.open = [](const char*, unsigned, hid_t, haddr_t) -> H5FD_t* {
    return file_being_opened == nullptr ? nullptr
                                        : new (std::nothrow) DriverFile(*file_being_opened);
  };
  driver.close = [](H5FD_t* handle) {
    delete static_cast<DriverFile*>(handle);
    return 0;
  };
  driver.get_handle = [](H5FD_t* handle, hid_t, void** out) {
    *out = static_cast<DriverFile*>(handle);
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* handle, H5FD_mem_t) {
    return static_cast<const DriverFile*>(handle)->allocated;
  };
  driver.set_eoa = [](H5FD_t* handle, H5FD_mem_t, haddr_t end) {
    static_cast<DriverFile*>(handle)->allocated = end;
    return 0;
  };
  driver.get_eof = [](const H5FD_t* handle, H5FD_mem_t) -> haddr_t {
    return static_cast<const DriverFile*>(handle)->length;
  };
  driver.read = read;
  driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, size_t, const void*) { return -1; };
  return check(H5FDregister(&driver));
}

Id open_file(const DriverFile& file) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  check(H5PLset_loading_state(0));
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  // The cache of headers counts their size in the file, and in memory they take many times that.
  H5AC_cache_config_t cache{};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  check(H5Pget_mdc_config(access, &cache));
  cache.min_size = cache.initial_size = 512U << 10;
  cache.incr_mode = H5C_incr__off;
  cache.decr_mode = H5C_decr__off;
  check(H5Pset_driver(access, register_driver(), nullptr));
  check(H5Pset_cache(access, 0, 0, 0, 0));  // each open dataset would keep its own chunks
  check(H5Pset_mdc_config(access, &cache));
  file_being_opened = &file;
  const hid_t id = H5Fopen("input", H5F_ACC_RDONLY, access);
  file_being_opened = nullptr;
  return Id(id);
}

}  // namespace

InputFile::InputFile(std::uint64_t length, ResourceLimits& limits)
    : file_(open_file({{}, length, &limits})) {
  void* handle = nullptr;
  check(H5Fget_vfd_handle(file_, H5P_DEFAULT, &handle));
  driver_file_ = static_cast<DriverFile*>(handle);
}

Address InputFile::root() const { return address_of(Id(H5Oopen(file_, "/", H5P_DEFAULT))); }

hid_t InputFile::open(Address object) {
  constexpr std::size_t most = 16;
  for (const auto& [known, id] : recent_) {
    if (known == object) {
      return id;
    }
  }
  if (recent_.size() == most) {
    recent_.pop_front();
  }
  return recent_.emplace_back(object, Id(H5Oopen_by_addr(file_, object))).second;
}

// H5Dget_chunk_info_by_coord walks the whole index for each chunk, so the range is taken from the
// read that H5Dread_chunk asks of the driver.
ChunkLocation InputFile::locate_chunk(hid_t dataset, const hsize_t* origin) {
  hsize_t stored = 0;
  if (H5Dget_chunk_storage_size(dataset, origin, &stored) < 0 || stored == 0) {
    return {};
  }
  ChunkLocation& located = driver_file_->located;
  located = {};
  std::uint32_t skipped_filters = 0;
  check(H5Dread_chunk(dataset, H5P_DEFAULT, origin, &skipped_filters, &located));
  return {located.offset, located.length, skipped_filters};
}

Address address_of(hid_t object) {
  H5O_info_t info{};
  check(H5Oget_info2(object, &info, H5O_INFO_BASIC));
  return info.addr;
}

}  // namespace zt::hdf5::helper
