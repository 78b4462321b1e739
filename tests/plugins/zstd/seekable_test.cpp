#include "zstd/seekable.hpp"

#include <zstd.h>

#include "common/frames/zstd_frame.hpp"
#include "support/encodings.hpp"

namespace zt::zstd {
namespace {

using testing::cause_of;
using testing::decode_all;
using testing::mentions;

std::string prose(std::size_t length) {
  std::string text;
  for (int line = 0; text.size() < length; ++line) {
    text += "line " + std::to_string(line * line) + " of the text\n";
  }
  return text.substr(0, length);
}

std::string encode(const std::string& bytes, std::int64_t level = 3) {
  return testing::encode_all(*make_encoder(bytes.size(), level, 1024), bytes);
}

struct Frame {
  std::string stored;
  std::uint32_t length;
};

Frame frame_of(std::string_view content, bool checksum = true) {
  std::vector<std::byte> room(ZSTD_compressBound(content.size()));
  const auto size = frames::compress_zstd(sdk::as_bytes(content), {.checksum = checksum}, room);
  return {std::string(sdk::as_text(sdk::Bytes(room).first(size.value()))),
          static_cast<std::uint32_t>(content.size())};
}

// The seekable format, from its own specification.
std::string stream_of(const std::vector<Frame>& parts, char flags = 0) {
  const auto count = static_cast<std::uint32_t>(parts.size());
  std::string stored;
  std::vector<std::uint32_t> table{0x184D2A5E, (8 * count) + 9};
  for (const Frame& frame : parts) {
    stored += frame.stored;
    table.insert(table.end(), {static_cast<std::uint32_t>(frame.stored.size()), frame.length});
  }
  table.push_back(count);
  return stored + testing::bytes_of(table) + flags + "\xB1\xEA\x92\x8F";
}

TEST_CASE("plain zstd and the decoder both read a stream of any length") {
  for (const std::size_t length : {0, 1, 1023, 1024, 1025, 5000}) {
    for (const std::string& bytes : {prose(length), testing::noise(length)}) {
      const std::string stored = encode(bytes);
      std::string plain(length, '?');
      CHECK(ZSTD_decompress(plain.data(), length, stored.data(), stored.size()) == length);
      CHECK(plain == bytes);
      CHECK(decode_all(open, stored, length) == bytes);
    }
  }
}

TEST_CASE("a ranged read decodes only its frames") {
  testing::check_ranged_reads(open, encode(prose(5000)), prose(5000));
}

TEST_CASE("a short read is never served from another part's frame") {
  for (const std::string text : {"first part", "other part"}) {
    const std::string stored = encode(text);
    const auto reader = open(std::make_shared<testing::StoredBytes>(stored), stored.size(), 10);
    CHECK(testing::read_range(*reader, 0, 5) == text.substr(0, 5));
  }
}

TEST_CASE("damage is refused or makes no difference") {
  const std::string stored = encode(prose(2500));
  CHECK(testing::check_damage(open, stored, prose(2500)) < stored.size() / 20);
}

TEST_CASE("the last frame may have any size, and the others none") {
  CHECK(decode_all(open, stream_of({frame_of("ab"), frame_of("cdefg")}), 7) == "abcdefg");
  CHECK(decode_all(open, stream_of({frame_of("ab"), frame_of("cd"), frame_of("")}), 4) == "abcd");
  CHECK(decode_all(open, stream_of({frame_of(""), frame_of(""), frame_of("abc")}), 3) == "abc");
  CHECK(decode_all(open, stream_of({frame_of("")}), 0).empty());
}

TEST_CASE("the flags that the format leaves unused are ignored") {
  CHECK(decode_all(open, stream_of({frame_of("ab")}, 3), 2) == "ab");
}

TEST_CASE("each rule of the profile is enforced") {
  struct Case {
    std::string stored;
    std::size_t length;
    std::string cause;
  };
  const std::string abc = frame_of("abc").stored;
  const std::string skippable = std::string("\x50\x2A\x4D\x18\x05\0\0\0", 8) + "12345";
  const std::vector<Case> cases = {
      {stream_of({frame_of("abcd", false)}), 4, "frame 1 of 1 has no content checksum"},
      {stream_of({frame_of("abcd"), {skippable, 0}}), 4, "frame 2 of 2 lacks zstd's magic"},
      {stream_of({{abc, (16 << 20) + 1}}), (16 << 20) + 1, "over 16 MiB"},
      {stream_of({frame_of("abc"), frame_of("de"), frame_of("f")}), 6, "only the last may differ"},
      {stream_of({frame_of("abc")}), 4, "hold 3 bytes, but the part has 4"},
      {stream_of({frame_of("abc")}), 2, "hold 3 bytes, but the part has 2"},
      {stream_of({}), 1, "hold 0 bytes, but the part has 1"},
      {stream_of({{abc, 4}}), 4, "decodes to 3 bytes instead of 4"},
      {stream_of({{abc, 2}}), 2, "refused by zstd"},
      {stream_of({{abc, 0}}), 0, "refused by zstd"},
      {stream_of({{abc + abc, 6}}), 6, "bytes after its zstd frame"},
      {"x" + stream_of({frame_of("abc")}), 3, "the seek table starts at"},
      {stream_of({frame_of("abc")}, 0x40), 3, "reserved flags"},
      {stream_of({frame_of("abc")}, 0x04), 3, "reserved flags"},
      {abc + std::string("\xFF\xFF\xFF\xFF\0\xB1\xEA\x92\x8F", 9), 3, "4294967295 frames"},
      {abc + abc, 6, "does not end with a seek table"},
  };
  for (const Case& bad : cases) {
    CHECK(cause_of([&] { decode_all(open, bad.stored, bad.length); }).c_str() ==
          mentions(bad.cause));
  }
}

TEST_CASE("options are used and checked") {
  CHECK(encode(prose(5000), 19).size() < encode(prose(5000), -5).size());
  CHECK(cause_of([] { make_encoder(1, 23, 1024); }, "Usage").c_str() == mentions("level 23"));
  for (const std::uint64_t frame_length : {0, 1023, (16 << 20) + 1}) {
    CHECK(cause_of([&] { make_encoder(1, 3, frame_length); }, "Usage").c_str() ==
          mentions("16MiB"));
  }
  CHECK_NOTHROW(make_encoder(1ULL << 37, 3, 1024));
  CHECK_THROWS_WITH(make_encoder((1ULL << 37) + 1, 3, 1024), mentions("a larger size"));
}

}  // namespace
}  // namespace zt::zstd
