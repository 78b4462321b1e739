#include "common/frames/zstd_frame.hpp"
#include "zstd/seekable.hpp"

namespace zt::zstd {
namespace {

using frames::load;
using frames::malformed;
using frames::read_range;

// Of the seek table's flags. The two lowest are there for readers to ignore.
constexpr std::uint8_t has_checksums = 0x80;
constexpr std::uint8_t reserved_flags = 0x7C;

// Of a zstd frame, which ends with its checksum.
constexpr std::size_t descriptor_offset = 4;
constexpr std::uint8_t has_content_checksum = 0x04;
constexpr std::size_t checksum_size = 4;
constexpr std::uint64_t min_stored_frame = 13;
// A frame is read whole. No compressor doubles its input, so this refuses only padding.
constexpr std::uint64_t max_stored_frame = 2 * frames::max_frame_length;

struct Entry {
  std::uint32_t stored_length = 0;
  std::uint32_t length = 0;
  std::optional<std::uint32_t> checksum{};
};

struct SeekTable {
  std::uint64_t offset = 0;
  std::vector<Entry> entries{};
};

SeekTable read_table(const sdk::Reader& stored, std::uint64_t stored_length) {
  if (stored_length < table_header_size + footer_size) {
    malformed("the stream of ", stored_length, " bytes is too short for a seek table");
  }
  const auto footer = read_range(stored, stored_length - footer_size, footer_size);
  const std::uint64_t count = load<std::uint32_t>(footer.data());
  const auto flags = load<std::uint8_t>(&footer[4]);
  if (load<std::uint32_t>(&footer[5]) != footer_magic) {
    malformed("the stream does not end with a seek table");
  }
  if ((flags & reserved_flags) != 0) {
    malformed("the seek table sets reserved flags");
  }
  const bool checksums = (flags & has_checksums) != 0;
  const std::size_t stride = entry_size + (checksums ? checksum_size : 0);
  const std::uint64_t overhead = table_header_size + footer_size;
  if (count * (stride + min_stored_frame) > stored_length - overhead) {
    malformed("the seek table lists ", count, " frames, which ", stored_length,
              " bytes cannot hold");
  }
  SeekTable table{.offset = stored_length - overhead - (count * stride)};
  const auto header = read_range(stored, table.offset, table_header_size);
  if (load<std::uint32_t>(header.data()) != table_magic ||
      load<std::uint32_t>(&header[4]) != (count * stride) + footer_size) {
    malformed("the seek table is not a skippable frame of the size that its footer gives");
  }
  const auto bytes = read_range(stored, table.offset + table_header_size, count * stride);
  table.entries.reserve(count);
  for (std::size_t at = 0; at < bytes.size(); at += stride) {
    table.entries.push_back(
        {load<std::uint32_t>(&bytes[at]), load<std::uint32_t>(&bytes[at + 4]),
         checksums ? std::optional(load<std::uint32_t>(&bytes[at + entry_size])) : std::nullopt});
  }
  return table;
}

frames::FrameIndex index_frames(const SeekTable& table, std::uint64_t length) {
  frames::FrameIndex index{.frame_length = table.entries.empty() ? 0 : table.entries[0].length};
  for (const Entry& entry : table.entries) {
    const std::size_t number = index.count() + 1;
    if (entry.length > frames::max_frame_length) {
      malformed("frame ", number, " holds ", entry.length, " bytes, which is over 16 MiB");
    }
    if (entry.length != index.frame_length && number != table.entries.size()) {
      malformed("frame ", number, " holds ", entry.length, " bytes and the first ",
                index.frame_length, ", but only the last may differ");
    }
    if (entry.stored_length < min_stored_frame || entry.stored_length > max_stored_frame) {
      malformed("frame ", number, " cannot be stored in ", entry.stored_length, " bytes");
    }
    index.length += entry.length;
    index.offsets.push_back(index.offsets.back() + entry.stored_length);
  }
  if (index.length != length) {
    malformed("the frames hold ", index.length, " bytes, but the part has ", length);
  }
  if (index.offsets.back() != table.offset) {
    malformed("the frames take ", index.offsets.back(), " bytes, but the seek table starts at ",
              table.offset);
  }
  return index;
}

class Decoder final : public frames::FrameReader {
 public:
  Decoder(std::shared_ptr<const sdk::Reader> stored, SeekTable table, std::uint64_t length)
      : FrameReader(std::move(stored), index_frames(table, length)), table_(std::move(table)) {}

 private:
  void decode(std::size_t frame, sdk::Bytes stored, sdk::MutableBytes out) const override {
    frames::decompress_zstd(stored, out);
    if ((load<std::uint8_t>(&stored[descriptor_offset]) & has_content_checksum) == 0) {
      malformed("has no content checksum");
    }
    // Both are the low half of the content's XXH64, and zstd has checked the frame's.
    const auto listed = table_.entries[frame].checksum;
    if (listed && listed != load<std::uint32_t>(stored.last(checksum_size).data())) {
      malformed("has a different checksum in the seek table");
    }
  }

  SeekTable table_;
};

}  // namespace

std::unique_ptr<sdk::Reader> open(std::shared_ptr<const sdk::Reader> stored,
                                  std::uint64_t stored_length, std::uint64_t length) {
  SeekTable table = read_table(*stored, stored_length);
  auto decoder = std::make_unique<Decoder>(std::move(stored), std::move(table), length);
  decoder->check_empty_frames();
  return decoder;
}

}  // namespace zt::zstd
