// Output files that nobody sees until all of them are whole.
#pragma once

#include <functional>

#include "zt/store.hpp"

namespace zt {

// Its size is the end of the furthest write, or the length that it was created with if that is
// more. Only on a local disk can it be read, or truncated.
class OutputFile : public Store {
 public:
  // From any thread, on ranges that do not overlap. What is never written is zero.
  virtual void write(std::uint64_t offset, ByteSpan bytes) = 0;
  // Writes must then come one at a time, each past the last or before the first.
  virtual bool in_order() const = 0;

  // Before any write: it will have hardly more than this many bytes.
  virtual void set_upper_bound(std::uint64_t /*length*/) {}

  virtual void truncate(std::uint64_t length);

 private:
  void read_range(std::uint64_t offset, MutableByteSpan out) const override;
};

struct StagingOptions {
  bool replace = false;  // else an existing file is a Conflict
  bool sync = true;
  std::string name{};            // of the output, however it is cut; empty: the root's
  std::size_t weight_files = 1;  // they come first, and attachments after them
};

// Destroying it before publish() leaves nothing behind.
class Staging {
 public:
  virtual ~Staging() = default;

  // The first file is the root. `length` is the least that it will have, and is reserved at once.
  // The result lives as long as the staging.
  virtual OutputFile& create(std::string_view name, std::uint64_t length) = 0;
  // In place of publish(), for a staging of one file: leaves it hidden, to outlast the process,
  // and gives its path or token. On a disk, the next staging of this name removes it.
  virtual std::string set_aside();
  // In place of create(), for such a file.
  virtual OutputFile& adopt(std::string_view name, const std::string& path);

  // Publishes the root last. `check` may refuse, and else gives the old output's other files, its
  // root first, which go with it. On a local disk nothing else is published there meanwhile.
  using Check = std::function<std::vector<std::string>()>;
  virtual void publish(const Check& check) = 0;
};

}  // namespace zt
