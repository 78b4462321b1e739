// Decodes each granule once, however short the reads of it are.
#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>
#include <list>
#include <thread>

#include "base/context.hpp"
#include "pipeline/pass.hpp"
#include "source/state.hpp"
#include "store/descriptor.hpp"

namespace zt {
namespace {

// So many of the last used may all be in use: the parts of a few tensors that are read together.
constexpr std::size_t never_evicted = 8;
constexpr std::size_t most_granules = 256;
// A look at a part's first bytes, as in the search for equal parts, is not worth a granule.
constexpr std::size_t longest_peek = 4096;

// An unnamed file in scratch_folder(), filled by one read.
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

struct Granule {
  const Reader* reader;
  std::uint64_t start;
  std::uint64_t length;
  bool in_memory;
  std::uint64_t served = 0;  // under the cache's mutex

  std::mutex loading{};  // for the two below
  std::unique_ptr<std::byte[]> memory{};
  FileDescriptor scratch{};

  void read(std::uint64_t offset, MutableByteSpan out) {
    std::unique_lock lock(loading);
    if (in_memory && !memory) {
      auto bytes = std::make_unique_for_overwrite<std::byte[]>(length);
      reader->read(start, {bytes.get(), length});
      memory = std::move(bytes);
    } else if (!in_memory && !scratch) {
      scratch = read_to_scratch(*reader, start, length);
    }
    lock.unlock();
    if (in_memory) {
      std::copy_n(&memory[offset], out.size(), out.data());
    } else {
      scratch.read_back(offset, out, scratch_folder());
    }
  }
};

class GranuleCache {
 public:
  GranuleCache(const Limits& limits, std::string path) : limits_(limits), path_(std::move(path)) {}

  // The granule from which `count` bytes are about to be read.
  std::shared_ptr<Granule> take(const Reader& reader, std::uint64_t start, std::uint64_t length,
                                std::uint64_t count) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(granules_, [&](const auto& held) {
      return held->reader == &reader && held->start == start;
    });
    if (found != granules_.end()) {
      granules_.splice(granules_.begin(), granules_, found);
    } else {
      const bool in_memory = make_room(length);
      granules_.push_front(std::make_shared<Granule>(&reader, start, length, in_memory));
    }
    std::shared_ptr<Granule> granule = granules_.front();
    granule->served += count;
    if (granule->served >= length) {
      granules_.pop_front();
    }
    return granule;
  }

  void drop(const Reader& reader) {
    const std::scoped_lock lock(mutex_);
    granules_.remove_if([&](const auto& held) { return held->reader == &reader; });
  }

 private:
  // What would be held in memory, or in scratch files, with `length` more.
  std::uint64_t held_with(std::uint64_t length, bool in_memory) const {
    Checked sum = length;
    for (const auto& held : granules_) {
      sum = checked_add(sum, held->in_memory == in_memory ? held->length : 0);
    }
    return sum.value_or(UINT64_MAX);
  }

  // Whether the room is in memory.
  bool make_room(std::uint64_t length) {
    const auto fits = [&] {
      return length <= largest_granule && held_with(length, true) <= 2 * largest_granule;
    };
    while (granules_.size() >= (fits() ? most_granules : never_evicted + 1)) {
      granules_.pop_back();
    }
    if (!fits()) {
      in_file(path_, [&] {
        check_limit(limits_, &Limits::scratch_bytes, held_with(length, false),
                    "the scratch space for reading it in order");
      });
    }
    return fits();
  }

  Limits limits_;
  std::string path_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Granule>> granules_;  // the last used first
};

class CachedReader final : public Reader {
 public:
  CachedReader(std::shared_ptr<GranuleCache> cache, const PartInfo& part)
      : cache_(std::move(cache)), reader_(part.reader), length_(part.length) {}
  ~CachedReader() override { cache_->drop(*reader_); }

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    const std::uint64_t step = reader_->sequential() ? 0 : granule();
    if (step == 0 || (offset == 0 && out.size() <= longest_peek)) {
      reader_->read(offset, out);
      return;
    }
    while (!out.empty()) {
      const std::uint64_t inside = offset % step;
      const std::uint64_t length = std::min(step, length_ - (offset - inside));
      std::uint64_t count = std::min<std::uint64_t>(out.size(), length - inside);
      if (count == length) {
        count = std::max(count, out.size() / step * step);
        reader_->read(offset, out.first(count));
      } else {
        cache_->take(*reader_, offset - inside, length, count)->read(inside, out.first(count));
      }
      offset += count;
      out = out.subspan(count);
    }
  }
  std::uint64_t granule() const override { return reader_->granule(); }
  // Threads then decode different parts, and do not all wait for one scratch file.
  bool sequential() const override {
    return reader_->sequential() || std::min(granule(), length_) > largest_granule;
  }
  void finish() const override {
    cache_->drop(*reader_);
    reader_->finish();
  }

 private:
  std::shared_ptr<GranuleCache> cache_;
  std::shared_ptr<const Reader> reader_;
  std::uint64_t length_;
};

}  // namespace

void add_granule_cache(const Limits& limits, Catalog& catalog) {
  const auto cache = std::make_shared<GranuleCache>(limits, catalog.path);
  for (TensorInfo& tensor : catalog.tensors) {
    for (PartInfo& part : tensor.parts) {
      if (part.reader && tensor.inputs.empty() &&
          dynamic_cast<const CachedReader*>(part.reader.get()) == nullptr) {
        part.reader = std::make_shared<CachedReader>(cache, part);
      }
    }
  }
}

}  // namespace zt
