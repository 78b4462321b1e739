// Bytes that changed after their commit are refused.
#include <filesystem>

#include "support/workbench.hpp"

namespace zt::testing {
namespace {

Source model(const std::string& bytes) {
  return Source(Catalog{.tensors = {dense("w", {bytes.size()}, DType::U8, bytes)}});
}

void commit(const Workbench& bench, const Source& source, Options options = {}) {
  bench.save(source, "repo", {.format = "icechunk", .options = std::move(options)});
}

void flip_a_byte_in_each_chunk_file(const Workbench& bench) {
  for (auto [name, bytes] : bench.files_in("repo/chunks/")) {
    bytes.at(bytes.size() / 3) ^= 1;
    bench.write("repo/chunks/" + name, bytes);
  }
}

void check_corrupt(const Workbench& bench) {
  const Source stored = bench.open("repo");
  for (const Error& error : {refusal([&] { stored.tensor("w").part().verify(); }),
                             refusal([&] { bench.save(stored, "out.zt"); })}) {
    CHECK(error.rule() == "Digest");
    CHECK(error.tensor() == "w");
  }
}

TEST_CASE("a part is recorded with the digest that xxHash publishes for its bytes") {
  const Workbench bench;
  commit(bench, model(""));
  CHECK(bench.open("repo").tensor("w").part().info().digest == "xxh3:2d06800538d394c2");
}

TEST_CASE("a flipped byte is found however the array is cut and stored") {
  // One located file, several files, one file of small chunks, and a padded edge chunk.
  for (const char* chunk_size : {"4M", "70K", "1K", "150K"}) {
    const Workbench bench;
    commit(bench, model(noise(200'003)), {{"chunk-size", chunk_size}});
    CHECK(bench.open("repo").tensor("w").part().verify() == Verified::Digest);
    flip_a_byte_in_each_chunk_file(bench);
    check_corrupt(bench);
  }
}

TEST_CASE("an array has a digest when its chunks are reused in part, in whole, or by keep") {
  const std::string bytes = noise(200'000);
  const std::string tuned = bytes.substr(0, 100'000) + noise(100'000, 1);
  const Source other(Catalog{.tensors = {dense("v", {1}, DType::U8, "v")}});
  for (const Source& second : {model(tuned), model(bytes), other}) {
    const Workbench bench;
    commit(bench, model(bytes), {{"chunk-size", "100K"}});
    commit(bench, second, {{"chunk-size", "100K"}, {"keep", "true"}});
    CHECK(bench.open("repo").tensor("w").part().verify() == Verified::Digest);
    flip_a_byte_in_each_chunk_file(bench);
    check_corrupt(bench);
  }
}

TEST_CASE("a file behind virtual chunks that is swapped for one of the same time is found") {
  Workbench bench;
  bench.context.allowed_urls = {"file://" + bench.path()};
  const auto old = std::filesystem::file_time_type::clock::now() - std::chrono::hours(1);
  const auto write_file = [&](std::uint64_t seed) {
    bench.save(model(noise(1000, seed)), "m.zt");
    std::filesystem::last_write_time(bench.path("m.zt"), old);
  };
  write_file(1);
  commit(bench, bench.open("m.zt"), {{"virtual", "true"}});
  CHECK(bench.open("repo").tensor("w").part().verify() == Verified::Digest);
  write_file(2);
  check_corrupt(bench);

  commit(bench, bench.open("m.zt"), {{"virtual", "true"}});
  CHECK(bench.open("repo").tensor("w").part().verify() == Verified::Digest);
}

}  // namespace
}  // namespace zt::testing
