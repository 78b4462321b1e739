#include "common/chunk_grid.hpp"

#include <random>

#include "support/testing.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/host.hpp"

namespace zt::common {
namespace {

Extents random_shape(std::mt19937& random, std::size_t rank, unsigned largest) {
  Extents shape(rank);
  for (std::uint64_t& length : shape) {
    length = 1 + (random() % largest);
  }
  return shape;
}

// One element at a time, with '?' as padding.
std::string cut_chunk(const std::string& array, const Extents& shape, const Extents& chunk_shape,
                      const Extents& index, std::size_t width) {
  std::string chunk;
  for (std::uint64_t n = 0; n < *sdk::element_count(chunk_shape); ++n) {
    std::uint64_t position = 0;
    bool is_inside = true;
    const Extents within = index_at(n, chunk_shape);
    for (std::size_t d = 0; d < shape.size(); ++d) {
      const std::uint64_t coordinate = (index[d] * chunk_shape[d]) + within[d];
      is_inside = is_inside && coordinate < shape[d];
      position = (position * shape[d]) + coordinate;
    }
    chunk += is_inside ? array.substr(position * width, width) : std::string(width, '?');
  }
  return chunk;
}

TEST_CASE("any byte range of a chunked array is that slice of the array") {
  std::mt19937 random(1);
  for (int round = 0; round < 400; ++round) {
    const Extents shape = random_shape(random, random() % 5, 5);
    const Extents chunk_shape = random_shape(random, shape.size(), 4);
    const std::size_t width = 1U << (random() % 5);
    const std::string array = testing::noise(*sdk::element_count(shape) * width, round);
    const std::size_t offset = random() % array.size();
    std::string out(1 + (random() % (array.size() - offset)), '\0');
    read_row_major(
        shape, width, offset, std::as_writable_bytes(std::span(out)), [&](const Window& wanted) {
          for_each_chunk(wanted, chunk_shape, [&](const Extents& index, const Window& window) {
            const std::string chunk = cut_chunk(array, shape, chunk_shape, index, width);
            window.copy_from(sdk::as_bytes(chunk).data(), row_major_strides(chunk_shape, width),
                             width);
          });
        });
    REQUIRE(out == array.substr(offset, out.size()));
  }
}

TEST_CASE("a large range of tall tiles is that slice of the array, and each tile is read once") {
  const Extents shape = {2, 4500, 3, 350};
  const Extents tile_shape = {1, 4400, 2, 100};
  constexpr std::size_t width = 4;
  constexpr std::size_t offset = width * 4500 * 3 * 350;
  const std::string array = testing::noise(2 * offset);
  std::string out(offset, '\0');
  std::size_t reads = 0;
  read_row_major(shape, tile_shape, width, offset, std::as_writable_bytes(std::span(out)),
                 [&](const Window& tile) {
                   ++reads;
                   tile.copy_from(sdk::as_bytes(array).data(), row_major_strides(shape, width),
                                  width);
                 });
  CHECK((out == array.substr(offset)));
  CHECK(reads == 2 * 2 * 4);
}

TEST_CASE("a strided copy transposes across the edges of its tiles") {
  constexpr std::size_t rows = 70;
  constexpr std::size_t columns = 33;
  for (const std::size_t width : {1, 2, 3, 4, 8}) {
    const std::string from = testing::noise(rows * columns * width);
    std::string expected;
    for (std::size_t n = 0; n < rows * columns; ++n) {
      expected += from.substr(((n % rows * columns) + (n / rows)) * width, width);
    }
    std::string to(from.size(), '\0');
    copy_strided(Extents{columns, rows}, width, sdk::as_bytes(from).data(),
                 Extents{width, columns * width}, reinterpret_cast<std::byte*>(to.data()),
                 Extents{rows * width, width});
    CHECK(to == expected);
  }
}

TEST_CASE("bytes are swapped within each word") {
  for (const auto& [width, expected] :
       {std::pair{1, "abcdefgh"}, {2, "badcfehg"}, {4, "dcbahgfe"}, {8, "hgfedcba"}}) {
    std::string bytes = "abcdefgh";
    swap_bytes(std::as_writable_bytes(std::span(bytes)), width);
    CHECK(bytes == expected);
  }
}

TEST_CASE("the granule is one layer of chunks") {
  CHECK(chunk_granule(Extents{100, 60}, Extents{10, 7}, 4) == 10 * 60 * 4);
  CHECK(chunk_granule(Extents{8, 100, 60}, Extents{1, 500, 7}, 2) == 100 * 60 * 2);
  CHECK(chunk_granule(Extents{}, Extents{}, 8) == 8);
  CHECK(chunks_are_runs(Extents{8, 100, 60}, Extents{1, 30, 60}));
  CHECK_FALSE(chunks_are_runs(Extents{8, 100, 60}, Extents{2, 30, 60}));
  CHECK_FALSE(chunks_are_runs(Extents{100, 60}, Extents{30, 64}));
}

}  // namespace
}  // namespace zt::common
