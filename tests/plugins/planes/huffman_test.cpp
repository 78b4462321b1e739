#include "planes/huffman.hpp"

#include <random>

#include "support/encodings.hpp"

namespace zt::planes {
namespace {

using Plane = std::vector<std::byte>;

// Each value is `ratio` times as common as the one before.
Plane geometric(std::size_t length, double ratio) {
  std::mt19937 random(1);
  std::geometric_distribution<int> draw(1 - ratio);
  Plane plane(length);
  std::ranges::generate(plane, [&] { return static_cast<std::byte>(draw(random)); });
  plane.front() = std::byte{0};
  plane.back() = std::byte{255};
  return plane;
}

Plane encode(const Plane& plane, const CodeLengths& lengths) {
  const std::size_t bound = huffman_size(count_values(plane), lengths);
  Plane room(bound + huffman_slack);
  const std::size_t size = encode_huffman(plane, lengths, room);
  CHECK(size <= bound);
  CHECK(size + 3 >= bound);
  return {room.data(), room.data() + size};
}

Plane decode(const Plane& payload, std::size_t length) {
  Plane plane(length);
  decode_huffman(payload, plane);
  return plane;
}

TEST_CASE("values are counted exactly, whatever their range") {
  for (const std::size_t length : {0, 1, 99, 5001, 140'001}) {
    for (const std::size_t range : {1, 7, 256}) {
      Plane plane(length);
      Histogram expected{};
      for (std::size_t at = 0; at < length; ++at) {
        const std::size_t value = 255 - ((at + (at * at / 3)) % range);
        plane[at] = static_cast<std::byte>(value);
        ++expected[value];
      }
      CHECK(count_values(plane) == expected);
    }
  }
}

TEST_CASE("code lengths are those of the textbook's example") {
  CHECK(choose_lengths({45, 13, 12, 16, 9, 5}) == CodeLengths{1, 3, 3, 3, 4, 4});
}

TEST_CASE("codes are those of the example in RFC 1951") {
  std::vector<int> bits(8);
  for (const Code& code : assign_codes({3, 3, 3, 3, 3, 2, 4, 4})) {
    bits[code.value] = code.bits;
  }
  CHECK(bits == std::vector{0b010, 0b011, 0b100, 0b101, 0b110, 0b00, 0b1110, 0b1111});
}

TEST_CASE("counts that ask for the longest codes get a complete code within the limit") {
  Histogram fibonacci{1, 1};
  for (std::size_t value = 2; value < 34; ++value) {
    fibonacci[value] = fibonacci[value - 1] + fibonacci[value - 2];
    const CodeLengths lengths = choose_lengths(fibonacci);
    CHECK(is_complete(lengths));
    CHECK(std::count(lengths.begin(), lengths.end(), 0) == 255 - value);
  }
}

TEST_CASE("only a code that is exactly full and short enough is complete") {
  CHECK(is_complete({1, 2, 2}));
  CHECK_FALSE(is_complete({}));
  CHECK_FALSE(is_complete({1}));
  CHECK_FALSE(is_complete({1, 1, 2}));
  CHECK_FALSE(is_complete({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 15}));
}

TEST_CASE("planes of every skew and length come back") {
  for (const double ratio : {0.001, 0.1, 0.5, 0.8, 0.99}) {
    for (const std::size_t length : {2, 3, 5, 127, 128, 129, 1001, 70003}) {
      const Plane plane = geometric(length, ratio);
      CHECK(decode(encode(plane, choose_lengths(count_values(plane))), length) == plane);
    }
  }
}

TEST_CASE("streams of the longest and of the shortest codes come back side by side") {
  const CodeLengths lengths{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 14};
  Plane plane(4000);
  std::fill_n(plane.begin(), 1000, std::byte{14});
  for (std::size_t at = 2000; at < plane.size(); ++at) {
    plane[at] = static_cast<std::byte>(at < 3000 ? 10 + (at % 5 / 4 * 3) : at % 15);
  }
  CHECK(decode(encode(plane, lengths), plane.size()) == plane);
}

TEST_CASE("a code in which nearly every value has 12 bits comes back") {
  CodeLengths lengths{1, 2, 3, 4, 9};
  std::fill(lengths.begin() + 8, lengths.end(), 12);
  Plane plane(4000);
  for (std::size_t at = 0; at < plane.size(); ++at) {
    plane[at] = static_cast<std::byte>(at % 3 == 0 ? at % 5 : 8 + (at % 248));
  }
  CHECK(decode(encode(plane, lengths), plane.size()) == plane);
}

TEST_CASE("streams that are read fastest come back, wherever they end") {
  const CodeLengths lengths{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 14};
  for (std::size_t length = 0; length < 500; ++length) {
    Plane plane(length, std::byte{10});
    for (std::size_t at = 0; at < length; at += 5) {
      plane[at] = std::byte{14};
    }
    CHECK(decode(encode(plane, lengths), length) == plane);
  }
}

TEST_CASE("a payload for another count of values is refused") {
  const Plane plane = geometric(4000, 0.7);
  const Plane payload = encode(plane, choose_lengths(count_values(plane)));
  for (const std::size_t length : {0, 400, 3900, 4100, 40000}) {
    CHECK(testing::cause_of([&] { decode(payload, length); }).c_str() ==
          testing::mentions("does not end with its last value"));
  }
}

TEST_CASE("a damaged payload is refused, or decodes without leaving its plane") {
  for (const double ratio : {0.05, 0.6, 0.97}) {
    const Plane plane = geometric(1500, ratio);
    const Plane payload = encode(plane, choose_lengths(count_values(plane)));
    for (std::size_t at = 0; at < payload.size(); ++at) {
      const Plane cut(payload.data(), payload.data() + at);
      CHECK(!testing::cause_of([&] { decode(cut, plane.size()); }).empty());
      for (const std::byte fill : {std::byte{0}, std::byte{0xFF}}) {
        Plane damaged = payload;
        std::fill_n(&damaged[at], std::min<std::size_t>(1 + (at % 40), payload.size() - at), fill);
        Plane room(plane.size() + 64, std::byte{0xA5});
        testing::cause_of([&] { decode_huffman(damaged, std::span(room).subspan(32, 1500)); });
        CHECK(std::count(room.begin(), room.begin() + 32, std::byte{0xA5}) == 32);
        CHECK(std::count(room.end() - 32, room.end(), std::byte{0xA5}) == 32);
      }
    }
  }
}

}  // namespace
}  // namespace zt::planes
