#include "common/zip_inflate.hpp"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "common/zip_checksum.hpp"

namespace zt::common {
namespace {

constexpr std::size_t most_places = 96;
constexpr std::uint64_t places_per_member = 64;
constexpr std::uint64_t block_length = 256U << 10;

// A decoder in the middle of a member. Between reads its state points at nothing, and can be
// copied.
struct InflateCheckpoint {
  explicit InflateCheckpoint(const Stream* owner) : member(owner) { isal_inflate_init(&state); }

  const Stream* member;
  std::uint64_t consumed = 0;
  std::uint64_t produced = 0;
  std::uint32_t crc = 0;
  inflate_state state;
};

}  // namespace

struct Inflater::CheckpointCache {
  // The last checkpoint up to `offset`. One that lies before it stays, for other reads.
  std::unique_ptr<InflateCheckpoint> take(const Stream* member, std::uint64_t offset) {
    const std::scoped_lock lock(mutex);
    const auto progress = [&](const auto& checkpoint) {
      return checkpoint->member == member && checkpoint->produced <= offset ? checkpoint->produced
                                                                            : 0;
    };
    const auto best = std::ranges::max_element(kept, {}, progress);
    if (best == kept.end() || progress(*best) == 0) {
      return std::make_unique<InflateCheckpoint>(member);
    }
    kept.splice(kept.begin(), kept, best);
    if (kept.front()->produced < offset) {
      return std::make_unique<InflateCheckpoint>(*kept.front());
    }
    auto checkpoint = std::move(kept.front());
    kept.pop_front();
    return checkpoint;
  }

  void keep(std::unique_ptr<InflateCheckpoint> checkpoint) {
    const std::scoped_lock lock(mutex);
    kept.push_front(std::move(checkpoint));
    if (kept.size() > most_places) {
      kept.pop_back();
    }
  }

  std::mutex mutex;
  std::list<std::unique_ptr<InflateCheckpoint>> kept;  // the last used first
};

namespace {

class Member final : public Stream {
 public:
  Member(std::shared_ptr<Inflater::CheckpointCache> checkpoints, std::string name,
         StoredBytes deflated, std::uint64_t length, std::optional<std::uint32_t> crc)
      : checkpoints_(std::move(checkpoints)),
        name_(std::move(name)),
        deflated_(std::move(deflated)),
        length_(length),
        crc_(crc) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    auto checkpoint = checkpoints_->take(this, offset);
    skip_to(*checkpoint, offset);
    inflate(*checkpoint, out);
    if (checkpoint->produced < length_) {
      checkpoints_->keep(std::move(checkpoint));
    } else if (crc_ && checkpoint->crc != crc_) {
      fail_corrupt(wrong_crc);
    }
  }

  void verify() const override {
    const std::scoped_lock lock(verifying_);
    if (!verified_) {
      read(length_, {});
      verified_ = true;
    }
  }

 private:
  // Leaves checkpoints on the way, since a reader that jumps once is likely to jump again.
  void skip_to(InflateCheckpoint& checkpoint, std::uint64_t offset) const {
    const std::uint64_t spacing = std::max(block_length, length_ / places_per_member);
    std::vector<std::byte> unwanted(std::min(block_length, offset - checkpoint.produced));
    while (checkpoint.produced < offset) {
      const std::uint64_t count = std::min(
          {block_length, offset - checkpoint.produced, spacing - (checkpoint.produced % spacing)});
      inflate(checkpoint, {unwanted.data(), count});
      if (checkpoint.produced % spacing == 0) {
        checkpoints_->keep(std::make_unique<InflateCheckpoint>(checkpoint));
      }
    }
  }

  void inflate(InflateCheckpoint& checkpoint, sdk::MutableBytes out) const {
    const std::uint64_t capacity = std::clamp<std::uint64_t>(out.size(), 4096, block_length);
    const auto input = std::make_unique_for_overwrite<std::byte[]>(capacity);
    inflate_state& state = checkpoint.state;
    while (!out.empty()) {
      if (state.avail_in == 0) {
        const std::uint64_t count = std::min(capacity, deflated_.length - checkpoint.consumed);
        deflated_.read(checkpoint.consumed, {input.get(), count});
        checkpoint.consumed += count;
        state.next_in = reinterpret_cast<std::uint8_t*>(input.get());
        state.avail_in = static_cast<std::uint32_t>(count);
      }
      out = out.subspan(
          step(checkpoint, out.first(std::min<std::uint64_t>(out.size(), block_length))));
    }
    checkpoint.consumed -= std::exchange(state.avail_in, 0);
  }

  // Gives the count of bytes that came out.
  std::size_t step(InflateCheckpoint& checkpoint, sdk::MutableBytes out) const {
    inflate_state& state = checkpoint.state;
    auto* const start = reinterpret_cast<std::uint8_t*>(out.data());
    state.next_out = start;
    state.avail_out = static_cast<std::uint32_t>(out.size());
    const std::uint32_t offered = state.avail_in;
    if (isal_inflate(&state) != ISAL_DECOMP_OK) {
      fail_corrupt("it does not inflate");
    }
    const std::size_t count = out.size() - state.avail_out;
    if (count == 0 && state.avail_in == offered) {
      fail_corrupt("it ends early");
    }
    checkpoint.crc = crc32_gzip_refl(checkpoint.crc, start, count);
    checkpoint.produced += count;
    return count;
  }

  [[noreturn]] void fail_corrupt(std::string_view how) const {
    fail_corrupt_member(deflated_.file, name_, how);
  }

  std::shared_ptr<Inflater::CheckpointCache> checkpoints_;
  std::string name_;
  StoredBytes deflated_;
  std::uint64_t length_;
  std::optional<std::uint32_t> crc_;
  mutable std::mutex verifying_;
  mutable bool verified_ = false;
};

}  // namespace

Inflater::Inflater() : checkpoints_(std::make_shared<CheckpointCache>()) {}

StoredBytes Inflater::open(std::string name, const StoredBytes& deflated, std::uint64_t length,
                           std::optional<std::uint32_t> crc) const {
  return {deflated.file, 0, length,
          std::make_shared<Member>(checkpoints_, std::move(name), deflated, length, crc)};
}

}  // namespace zt::common
