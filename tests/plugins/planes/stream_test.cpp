#include "planes/stream.hpp"

#include <xxhash.h>

#include <random>

#include "common/frames/frames.hpp"
#include "planes/frame.hpp"
#include "support/encodings.hpp"

namespace zt::planes {
namespace {

using testing::cause_of;
using testing::decode_all;
using testing::mentions;
using namespace std::string_literals;

// Normal weights as f32, of which the top `kept` bytes stay in elements of `width`.
std::string weights(std::size_t count, std::size_t width, std::size_t kept) {
  std::mt19937 random(1);
  std::normal_distribution<float> draw(0, 0.02F);
  std::string bytes;
  for (std::size_t i = 0; i < count; ++i) {
    bytes.append(width - kept, '\0');
    bytes += testing::bytes_of(std::vector{draw(random)}).substr(4 - kept);
  }
  return bytes;
}

std::string encode(zt_dtype dtype, const std::string& bytes, std::uint64_t frame_length = 1024) {
  return testing::encode_all(*make_encoder(dtype, bytes.size(), frame_length), bytes);
}

double ratio(zt_dtype dtype, const std::string& bytes) {
  const std::string stored = encode(dtype, bytes, 256 << 10);
  CHECK(decode_all(open, stored, bytes.size()) == bytes);
  return static_cast<double>(stored.size()) / static_cast<double>(bytes.size());
}

// Changes a trailer of one frame from `at`, and mends its checksum.
std::string with_trailer(std::string stored, std::size_t at, const std::string& bytes) {
  const std::size_t start = stored.size() - 30;
  stored.replace(start + at, bytes.size(), bytes);
  const std::uint64_t checksum = XXH3_64bits(&stored[start], 18);
  return stored.replace(start + 18, 8, testing::bytes_of(std::vector{checksum}));
}

TEST_CASE("every type and length comes back, and grows only by its framing") {
  const std::vector contents{weights(1250, 4, 4), testing::noise(5000), std::string(5000, '\x80')};
  for (zt_dtype dtype = 0; dtype < sdk::dtypes.size(); ++dtype) {
    for (const std::size_t length : {0, 1, 7, 8, 255, 1023, 1024, 1025, 4999}) {
      for (const std::string& content : contents) {
        const std::string bytes = content.substr(0, length);
        const std::string stored = encode(dtype, bytes);
        CHECK(decode_all(open, stored, length) == bytes);
        const std::size_t framing = 12 + (5 * sdk::dtypes[dtype].width);
        CHECK(stored.size() <= length + 26 + ((length + 1023) / 1024 * framing));
      }
    }
  }
}

TEST_CASE("the top plane of a rotated f32 is its exponent") {
  // More than one vector, and a remainder.
  constexpr std::size_t count = 75;
  const std::string elements = testing::bytes_of(std::vector(count, -0x1.80'0204p-3F));
  std::string planes(elements.size(), '?');
  split({4, true}, sdk::as_bytes(elements), std::as_writable_bytes(std::span(planes)));
  CHECK(planes == std::string(count, 2) + std::string(count, 1) + std::string(count, '\x81') +
                      std::string(count, 127 - 3));
}

TEST_CASE("normal weights cost their mantissas and under 2.65 bits of exponent") {
  // The exponent of a normal variable has 2.55 bits of entropy.
  CHECK(ratio(ZT_DTYPE_BF16, weights(100'000, 2, 2)) < (8 + 2.65) / 16);
  CHECK(ratio(ZT_DTYPE_F32, weights(100'000, 4, 4)) < (24 + 2.65) / 32);
  CHECK(ratio(ZT_DTYPE_F32, weights(100'000, 4, 2)) < (8 + 2.65) / 32);
  CHECK(ratio(ZT_DTYPE_U8, weights(100'000, 1, 1)) < 3.0 / 8);
}

TEST_CASE("masks, counters and repeated rows cost next to nothing") {
  std::vector<float> mask;
  std::vector<std::int64_t> counter;
  std::string rows;
  const std::string row = weights(256, 2, 2);
  for (int i = 0; i < 256 * 256; ++i) {
    mask.push_back(i % 256 <= i / 256 ? 1 : 0);
    counter.push_back(i);
    rows += i % 256 == 0 ? row : "";
  }
  CHECK(ratio(ZT_DTYPE_F32, testing::bytes_of(mask)) < 0.01);
  CHECK(ratio(ZT_DTYPE_I64, testing::bytes_of(counter)) < 0.01);
  CHECK(ratio(ZT_DTYPE_BF16, rows) < 0.01);
  CHECK(ratio(ZT_DTYPE_F64, std::string(100'000, '\0')) < 0.001);
}

TEST_CASE("a ranged read decodes only its frames") {
  const std::string bytes = weights(2500, 2, 2);
  testing::check_ranged_reads(open, encode(ZT_DTYPE_BF16, bytes), bytes);
}

TEST_CASE("every flipped bit and every cut is refused") {
  const std::string bytes = weights(600, 4, 2);
  CHECK(testing::check_damage(open, encode(ZT_DTYPE_F32, bytes), bytes) == 0);
}

TEST_CASE("frames that changed places are refused") {
  std::string stored = encode(ZT_DTYPE_U8, testing::noise(2048));
  constexpr std::size_t size = 5 + 1024 + 8;
  std::swap_ranges(&stored[0], &stored[size], &stored[size]);
  CHECK(cause_of([&] { decode_all(open, stored, 2048); }).c_str() ==
        mentions("frame 1 of 2 does not match its checksum"));
}

TEST_CASE("an impossible trailer is refused although its checksum is right") {
  const std::string stored = encode(ZT_DTYPE_F32, testing::noise(100));
  const auto cause = [&](std::size_t at, const std::string& bytes, std::uint64_t length = 100) {
    const auto changed = std::make_shared<testing::StoredBytes>(with_trailer(stored, at, bytes));
    return cause_of([&] { open(changed, stored.size(), length); });
  };
  CHECK(cause(0, "").empty());
  CHECK(cause(0, "\x07\0\0\0"s).c_str() == mentions("cannot be stored in 7 bytes"));
  CHECK(cause(0, "\xFF\xFF\xFF\xFF").c_str() == mentions("cannot be stored in 4294967295 bytes"));
  CHECK(cause(0, "\x20\0\0\0"s).c_str() == mentions("the trailer starts at"));
  CHECK(cause(4, "\x63").c_str() == mentions("hold 99 bytes, but the part has 100"));
  CHECK(cause(4, std::string(8, '\xFF'), UINT64_MAX).c_str() == mentions("cannot hold"));
  for (const std::string& frame_length : {"\0\0\0\0"s, "\1\4\0\0"s, "\0\4\0\1"s}) {
    CHECK(cause(12, frame_length).c_str() == mentions("impossible frame length"));
  }
  for (const std::string& element : {"\0\0"s, "\3\0"s, "\x10\0"s, "\1\1"s, "\4\2"s}) {
    CHECK(cause(16, element).c_str() == mentions("impossible element"));
  }
}

TEST_CASE("planes that do not fit their frame are refused") {
  const auto cause = [](const std::string& stored) {
    std::array<std::byte, 3> out{};
    return cause_of([&] { decode_frame({1, false}, sdk::as_bytes(stored), out); });
  };
  CHECK(cause("\0\3\0\0\0abc"s).empty());
  CHECK(cause("\0\2\0\0\0ab"s).c_str() == mentions("2 bytes instead of 3"));
  CHECK(cause("\0\4\0\0\0abc"s).c_str() == mentions("shorter than its contents"));
  CHECK(cause("\0\3\0\0\0abcd"s).c_str() == mentions("1 bytes after its planes"));
  CHECK(cause("\1\0\0\0\0"s).c_str() == mentions("0 bytes instead of 1"));
  CHECK(cause("\2\2\0\0\0\5\4"s).c_str() == mentions("no complete Huffman code"));
  CHECK(cause("\3\3\0\0\0abc"s).c_str() == mentions("zstd's magic number"));
  CHECK(cause("\4\3\0\0\0abc"s).c_str() == mentions("unknown method 4"));
}

TEST_CASE("a frame length that the format cannot state is refused") {
  for (const std::uint64_t frame_length : {0, 1000, 1025, (16 << 20) + 1024}) {
    CHECK(cause_of([&] { make_encoder(ZT_DTYPE_U8, 1, frame_length); }, "Usage").c_str() ==
          mentions("multiple of 1KiB"));
  }
}

}  // namespace
}  // namespace zt::planes
