#include "zt/layout.hpp"

#include <atomic>
#include <cstring>

#include "framework/zt/memory_sink.hpp"

namespace zt::testing {
namespace {

using Indexes = std::vector<std::size_t>;

// Zeros, but for one byte. It counts what is read.
struct OneHot final : Reader {
  OneHot(std::uint64_t where, std::atomic<std::uint64_t>& counter) : hot(where), total(counter) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    std::memset(out.data(), 0, out.size());
    if (hot >= offset && hot - offset < out.size()) {
      out[hot - offset] = std::byte{1};
    }
    total += out.size();
  }

  std::uint64_t hot;
  std::atomic<std::uint64_t>& total;
};

Indexes duplicates_of(const std::vector<TensorInfo>& tensors) {
  std::vector<StreamItem> items;
  items.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) {
    items.push_back({&tensor, tensor.parts.data()});
  }
  return find_duplicates({}, items);
}

TensorInfo one_hot(std::uint64_t length, std::uint64_t hot, std::atomic<std::uint64_t>& total) {
  return {.name = "t",
          .parts = {{.length = length, .reader = std::make_shared<OneHot>(hot, total)}}};
}

TEST_CASE("parts are duplicates only if every byte is equal") {
  const std::string base = noise(700000);
  const auto changed = [&](std::initializer_list<std::size_t> places) {
    std::string bytes = base;
    for (const std::size_t at : places) {
      bytes[at] = static_cast<char>(~bytes[at]);
    }
    return bytes_tensor("t", bytes);
  };
  CHECK(duplicates_of({changed({}), changed({699999}), changed({300000}), changed({300000, 600000}),
                       changed({699999}), changed({300000, 600000}), changed({0}), changed({}),
                       bytes_tensor("t", base.substr(1)), bytes_tensor("t", ""),
                       bytes_tensor("t", "")}) == Indexes{0, 1, 2, 3, 1, 3, 6, 0, 8, 9, 9});
}

TEST_CASE("equal digests are not taken for equal bytes") {
  std::vector<TensorInfo> tensors = {bytes_tensor("a", "one"), bytes_tensor("b", "two")};
  tensors[0].parts[0].digest = tensors[1].parts[0].digest = xxh3_of("one");
  CHECK(duplicates_of(tensors) == Indexes{0, 1});
}

TEST_CASE("parts from one place are duplicates unread, and follow the first of their content") {
  std::atomic<std::uint64_t> total = 0;
  const TensorInfo served = one_hot(100, 7, total);
  CHECK(duplicates_of({served, served}) == Indexes{0, 0});
  CHECK(total.load() == 0);
  CHECK(duplicates_of({one_hot(100, 7, total), served, served}) == Indexes{0, 0, 0});
}

TEST_CASE("parts that start differently cost only their first piece") {
  std::atomic<std::uint64_t> total = 0;
  CHECK(duplicates_of({one_hot(1U << 30, 0, total), one_hot(1U << 30, 1, total)}) == Indexes{0, 1});
  CHECK(total.load() <= 2 * 4096);
}

TEST_CASE("many parts that start alike are read a bounded number of times") {
  constexpr std::uint64_t count = 100;
  constexpr std::uint64_t length = 20000;
  std::atomic<std::uint64_t> total = 0;
  std::vector<TensorInfo> tensors;
  Indexes expected;
  for (std::size_t index = 0; index < count; ++index) {
    tensors.push_back(one_hot(length, 10000 + (index / 2), total));
    expected.push_back(index / 2 * 2);
  }
  CHECK(duplicates_of(tensors) == expected);
  CHECK(total.load() <= 4 * count * length);
}

}  // namespace
}  // namespace zt::testing
