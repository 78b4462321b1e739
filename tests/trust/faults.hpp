// Makes one of the library's reads, writes, syncs, allocations, renames or links fail.
#pragma once

#include <cstdint>

namespace zt::testing {

// While it lives, call number `index` fails with EIO, or ENOSPC if it allocates. If the
// fault is fatal, the process is killed there instead.
class Fault {
 public:
  explicit Fault(std::int64_t index, bool fatal = false);
  ~Fault();
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;

  // Whether there were that many calls.
  static bool struck();
};

// While it lives, a read or a write moves only a part of its bytes, and every third is interrupted.
class ShortTransfers {
 public:
  ShortTransfers();
  ~ShortTransfers();
  ShortTransfers(const ShortTransfers&) = delete;
  ShortTransfers& operator=(const ShortTransfers&) = delete;
};

enum class Mount : std::uint8_t {
  Local,
  Nfs,  // every lock is as if another machine took it: only that of a file open for writing counts
  WithoutLocks,
  WithoutRename
};

// While it lives, every file system behaves as such a mount.
class Mounted {
 public:
  explicit Mounted(Mount kind);
  ~Mounted();
  Mounted(const Mounted&) = delete;
  Mounted& operator=(const Mounted&) = delete;
};

}  // namespace zt::testing
