#include "source/scratch_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>
#include <thread>

#include "base/fail.hpp"

namespace zt {

FileDescriptor read_to_scratch(const Reader& reader, std::uint64_t offset, std::uint64_t length) {
  FileDescriptor file = FileDescriptor::scratch();
  // Storing into a mapping of blocks that the disk lacks would be a crash.
  if (const int code = posix_fallocate(file.get(), 0, static_cast<off_t>(length)); code != 0) {
    fail_system(code, fmt::format("hold {} bytes of scratch (TMPDIR chooses the folder)", length),
                scratch_folder());
  }
  void* address = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) {
    fail_system(errno, "map a scratch file", scratch_folder());
  }
  const std::shared_ptr<void> mapping(address, [length](void* bytes) { munmap(bytes, length); });
  // Pages that the reader touches stay in the process's memory until they are unmapped. The file
  // keeps their content, so that can be done under the reader at any time.
  const std::jthread unmapper([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      madvise(address, length, MADV_DONTNEED);
    }
  });
  reader.read(offset, {static_cast<std::byte*>(address), length});
  return file;
}

}  // namespace zt
