#include <atomic>
#include <cstring>

#include "base/text.hpp"
#include "support/testing.hpp"
#include "zt/analysis.hpp"
#include "zt/stream.hpp"
#include "zt/transform.hpp"

namespace zt::testing {
namespace {

constexpr std::uint64_t mib = 1 << 20;

// Serves bf16 numbers that differ from one MiB to the next, and counts the granules that it
// decodes.
struct Chunked final : Reader {
  explicit Chunked(std::uint64_t span) : step(span) {}

  static std::byte byte_at(std::uint64_t offset) { return std::byte(0x30 + (offset / mib % 16)); }

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    decodes += ((offset + out.size() - 1) / step) - (offset / step) + 1;
    for (std::uint64_t done = 0, count = 0; done < out.size(); done += count) {
      count = std::min(out.size() - done, mib - ((offset + done) % mib));
      std::memset(&out[done], static_cast<int>(byte_at(offset + done)), count);
    }
  }
  std::uint64_t granule() const override { return step; }

  std::uint64_t step;
  mutable std::atomic<std::uint64_t> decodes = 0;
};

// The tensor "t", of two granules.
Source source_of(const std::shared_ptr<Chunked>& reader, const Context& context = {.threads = 8}) {
  const PartInfo part{.dtype = DType::BF16, .length = 2 * reader->step, .reader = reader};
  return Source(
      Catalog{.path = "m", .tensors = {{.name = "t", .shape = {reader->step}, .parts = {part}}}},
      context);
}

TEST_CASE("each granule is decoded once, in memory or in scratch, by whatever reads it") {
  for (const std::uint64_t granule : {3 * mib, 16 * mib, 17 * mib}) {
    CAPTURE(granule);
    const auto reader = std::make_shared<Chunked>(granule);
    const Source source = source_of(reader);
    std::uint64_t offset = 0;
    stream_bytes(source, "t", "data", [&](ByteSpan bytes) {
      CHECK(bytes.front() == Chunked::byte_at(offset));
      offset += bytes.size();
      CHECK(bytes.back() == Chunked::byte_at(offset - 1));
    });
    CHECK(reader->decodes.exchange(0) == 2);

    stream_values(source, "t", [](std::span<const float>) {});
    CHECK(reader->decodes.exchange(0) == 2);

    stream_bytes(transform(source, {.cast = "f32"}), "t", "data", [](ByteSpan) {});
    CHECK(reader->decodes.exchange(0) == 2);

    const auto other = std::make_shared<Chunked>(granule);
    CHECK(diff(source, source_of(other)).empty());
    CHECK(reader->decodes + other->decodes == 4);
  }
}

TEST_CASE("the scratch files of one input are limited together") {
  const auto reader = std::make_shared<Chunked>(17 * mib);
  const Part part = source_of(reader, {.limits = {.scratch_bytes = 33 * mib}}).tensor("t").part();
  std::byte byte{};
  part.read(1, {&byte, 1});
  const Error error = refusal([&] { part.read(17 * mib, {&byte, 1}); });
  CHECK(error.kind() == ErrorKind::LimitExceeded);
  CHECK(remedies_of(error) == mentions("limit scratch_bytes="));
  CHECK(error.path() == "m");
  CHECK(reader->decodes == 1);

  part.info().reader->finish();
  part.read(17 * mib, {&byte, 1});
  CHECK(byte == Chunked::byte_at(17 * mib));
}

}  // namespace
}  // namespace zt::testing
