#include "pipeline/stream.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "support/testing.hpp"

namespace zt::testing {
namespace {

constexpr std::size_t mib = 1 << 20;

// Serves a string, and keeps the ranges that it was asked for.
struct Spy final : Reader {
  Spy(std::string served, std::uint64_t span, bool in_order)
      : bytes(std::move(served)), span_length(span), ordered(in_order) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    const std::scoped_lock lock(mutex);
    ranges.emplace_back(offset, out.size());
    if (offset >= fails_from) {
      throw Error(ErrorKind::Io, "the disk is on fire");
    }
    std::memcpy(out.data(), bytes.data() + offset, out.size());
  }
  std::uint64_t granule() const override { return span_length; }
  bool sequential() const override { return ordered; }

  std::string bytes;
  std::uint64_t span_length;
  bool ordered;
  std::uint64_t fails_from = UINT64_MAX;
  mutable std::mutex mutex;
  mutable std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
};

TensorInfo served(const std::shared_ptr<Spy>& spy) {
  const std::uint64_t length = spy->bytes.size();
  return {.name = "t", .shape = {length}, .parts = {{.length = length, .reader = spy}}};
}

// All the bytes as they are delivered.
std::string delivered(const std::vector<TensorInfo>& tensors, const Context& context,
                      std::vector<std::string>* digests = nullptr) {
  std::vector<StreamItem> items;
  items.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) {
    items.push_back({&tensor, tensor.parts.data()});
  }
  std::string all;
  const auto found = stream(context, items, {.digests = true, .deliver = [&](const Piece& piece) {
                                               all += as_text(piece.bytes);
                                             }});
  if (digests != nullptr) {
    *digests = found;
  }
  return all;
}

TEST_CASE("pieces are delivered and hashed in order on any number of threads") {
  const std::string big = noise((3 * mib) + 5);
  const std::vector<TensorInfo> tensors = {dense("a", {big.size()}, DType::U8, big),
                                           dense("none", {0}, DType::U8, ""),
                                           dense("b", {3}, DType::U8, "abc")};
  for (const unsigned threads : {1U, 2U, 7U}) {
    std::vector<std::string> digests;
    CHECK((delivered(tensors, {.threads = threads}, &digests) == big + "abc"));
    CHECK(digests[0] == digest_of(DigestAlgorithm::Xxh3, as_bytes(big)));
    CHECK(digests[1] == "xxh3:2d06800538d394c2");
  }
}

TEST_CASE("a served part is read in whole granules") {
  for (const std::uint64_t granule : {std::size_t{300'001}, (3 * mib) + 1}) {
    const auto spy = std::make_shared<Spy>(noise(granule + mib), granule, false);
    CHECK((delivered({served(spy)}, {.threads = 3}) == spy->bytes));
    for (const auto& [offset, length] : spy->ranges) {
      CHECK(offset % granule == 0);
      CHECK((length % granule == 0 || offset + length == spy->bytes.size()));
    }
  }
}

TEST_CASE("a sequential part is read from start to end") {
  const auto spy = std::make_shared<Spy>(noise(4 * mib), 0, true);
  CHECK((delivered({served(spy)}, {.threads = 4}) == spy->bytes));
  CHECK(std::ranges::is_sorted(spy->ranges));
}

TEST_CASE("an error in one worker ends the others") {
  const auto spy = std::make_shared<Spy>(noise(8 * mib), 0, false);
  spy->fails_from = 2 * mib;
  CHECK(std::string(refusal([&] { delivered({served(spy)}, {.threads = 5}); }).what()) ==
        "tensor 't': the disk is on fire");
}

TEST_CASE("a wrong digest is refused, also in a tensor that another is computed from") {
  TensorInfo corrupt = dense("corrupt", {3}, DType::U8, "abc");
  corrupt.parts[0].digest = digest_of(DigestAlgorithm::Sha256, as_bytes("abd"));
  TensorInfo computed = dense("computed", {1}, DType::U8, "x");
  computed.inputs = {{std::make_shared<TensorInfo>(corrupt), 0, 3}};
  for (const TensorInfo& tensor : {corrupt, computed}) {
    const Error error = refusal([&] { delivered({tensor}, {}); });
    CHECK(error.rule() == "Digest");
    CHECK(error.tensor() == "corrupt");
  }
}

TEST_CASE("progress reaches the total, and cancellation stops the work") {
  const std::vector<TensorInfo> tensors = {dense("a", {4 * mib}, DType::U8, noise(4 * mib))};
  std::atomic<std::uint64_t> done = 0;
  Context context{.threads = 2, .progress = [&](const Progress& now) { done = now.done; }};
  delivered(tensors, context);
  CHECK(done == 4 * mib);

  done = 0;
  context.cancelled = [&] { return done > 0; };
  CHECK(refusal([&] { delivered(tensors, context); }).kind() == ErrorKind::Cancelled);
  CHECK(done < 4 * mib);
}

TEST_CASE("the granules of a tensor's input count against the budget") {
  TensorInfo computed = served(std::make_shared<Spy>(std::string(16 * mib, 'x'), 0, false));
  computed.inputs = {{std::make_shared<TensorInfo>(served(
                          std::make_shared<Spy>(std::string(16 * mib, 'x'), 16 * mib, false))),
                      0, 16 * mib}};
  const StreamItem item{&computed, computed.parts.data()};
  unsigned highest = 0;
  stream({.threads = 64}, {&item, 1},
         {.deliver = [&](const Piece& piece) { highest = std::max(highest, piece.worker); }});
  CHECK(highest < 2);
}

TEST_CASE("however many threads there are, large granules are held by few") {
  const TensorInfo tensor =
      served(std::make_shared<Spy>(std::string(64 * mib, 'x'), 8 * mib, false));
  const StreamItem item{&tensor, tensor.parts.data()};
  unsigned highest = 0;
  stream({.threads = 64}, {&item, 1},
         {.deliver = [&](const Piece& piece) { highest = std::max(highest, piece.worker); }});
  CHECK(highest < 2);
}

}  // namespace
}  // namespace zt::testing
