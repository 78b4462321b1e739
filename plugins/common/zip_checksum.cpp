// The CRCs of two neighbouring runs give that of both, so reads may come in any order.
#include "common/zip_checksum.hpp"

#include <isa-l/crc.h>
#include <zlib.h>

#include <map>
#include <mutex>

namespace zt::common {
namespace {

// Past this, scattered reads are left for `verify` to repeat.
constexpr std::size_t most_runs = 256;
constexpr std::uint64_t block_length = 512U << 10;

struct Span {
  std::uint64_t begin;
  std::uint64_t end;

  std::uint64_t length() const { return end - begin; }
  bool operator==(const Span&) const = default;
};

class MemberChecksum final : public Checksum {
 public:
  MemberChecksum(std::string name, const StoredBytes& member, std::uint32_t crc)
      : name_(std::move(name)),
        file_(member.file),
        whole_{member.offset, member.offset + member.length},
        crc_(crc) {}

  void note(std::uint64_t offset, sdk::Bytes bytes) const override {
    std::unique_lock lock(mutex_);
    while (const std::optional<Span> gap = first_gap({offset, offset + bytes.size()})) {
      if (runs_.size() >= most_runs && gap->begin != whole_.begin &&
          gap->begin != runs_.begin()->second.end) {
        return;
      }
      lock.unlock();
      const auto* start =
          reinterpret_cast<const std::uint8_t*>(bytes.data()) + (gap->begin - offset);
      const std::uint32_t crc = crc32_gzip_refl(0, start, gap->length());
      lock.lock();
      if (first_gap(*gap) == gap) {
        add(*gap, crc);
      }
    }
  }

  void verify() const override {
    const std::scoped_lock one_verifier(verifying_);
    std::vector<std::byte> block;
    std::unique_lock lock(mutex_);
    while (const std::optional<Span> gap = first_gap(whole_)) {
      lock.unlock();
      block.resize(std::min(gap->length(), block_length));
      file_.read(gap->begin, block);
      note(gap->begin, block);
      lock.lock();
    }
    if (runs_.begin()->second.crc != crc_) {
      fail_corrupt_member(file_, name_, wrong_crc);
    }
  }

 private:
  struct Run {
    std::uint64_t end;
    std::uint32_t crc;
  };
  using Runs = std::map<std::uint64_t, Run>;  // by where they begin; no two touch

  std::optional<Span> first_gap(Span span) const {
    const auto next = runs_.upper_bound(span.begin);
    if (next != runs_.begin()) {
      span.begin = std::max(span.begin, std::prev(next)->second.end);
    }
    if (next != runs_.end()) {
      span.end = std::min(span.end, next->first);
    }
    return span.begin < span.end ? std::optional(span) : std::nullopt;
  }

  void add(Span span, std::uint32_t crc) const {
    const auto run = runs_.emplace(span.begin, Run{span.end, crc}).first;
    join_with_next(run);
    if (run != runs_.begin()) {
      join_with_next(std::prev(run));
    }
  }

  void join_with_next(Runs::iterator run) const {
    if (const auto next = std::next(run); next != runs_.end() && next->first == run->second.end) {
      const auto [end, crc] = next->second;
      const auto length = static_cast<z_off_t>(end - next->first);
      run->second = {end, static_cast<std::uint32_t>(crc32_combine(run->second.crc, crc, length))};
      runs_.erase(next);
    }
  }

  std::string name_;
  sdk::File file_;
  Span whole_;
  std::uint32_t crc_;
  mutable std::mutex verifying_;
  mutable std::mutex mutex_;  // for the runs
  mutable Runs runs_;
};

}  // namespace

std::shared_ptr<const Checksum> zip_checksum(std::string name, const StoredBytes& member,
                                             std::uint32_t crc) {
  return member.length == 0 ? nullptr
                            : std::make_shared<MemberChecksum>(std::move(name), member, crc);
}

void fail_corrupt_member(const sdk::File& file, std::string_view name, std::string_view how) {
  sdk::Error error(
      ZT_ERROR_MALFORMED,
      sdk::concat("the zip member '", name, "' is corrupt (", how, "); download the file again",
                  how == wrong_crc ? ", or take it as it is" : ""));
  if (how == wrong_crc) {
    error.option = "input_options";
    error.value = "crc=ignore";
  }
  error.path = file.path();
  throw sdk::Error(std::move(error));
}

}  // namespace zt::common
