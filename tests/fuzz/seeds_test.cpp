#include <random>

#include "fuzz/targets/harness.hpp"
#include "support/testing.hpp"
#include "zt/error.hpp"

namespace zt::fuzz {
namespace {

TEST_CASE("each fuzz target accepts its seeds, and survives a changed byte in them") {
  std::mt19937 random(1);
  for (const Target& target : targets()) {
    const std::string name(target.name);
    CAPTURE(name);
    std::size_t refused = 0;
    for (const std::string& seed : target.seeds()) {
      INFO(printable(seed));
      CHECK(run(target, seed) == "");
      for (int trial = 0; trial < 10; ++trial) {
        std::string changed = seed;
        changed[random() % seed.size()] = static_cast<char>(random());
        INFO(printable(changed));
        CHECK_NOTHROW(refused += run(target, changed).empty() ? 0 : 1);
      }
    }
    CHECK(refused > 0);
  }
}

TEST_CASE("a fault of a plugin and a range that differs from its slice are findings") {
  CHECK_THROWS_AS(refusal_of([] { throw Error(ErrorKind::Plugin, "out of range"); }), Finding);
  const auto by_length = [](std::uint64_t, MutableByteSpan out) {
    std::ranges::fill(out, static_cast<std::byte>(out.size()));
  };
  CHECK_THROWS_AS(check_reads(9, by_length), Finding);
}

}  // namespace
}  // namespace zt::fuzz
