#include <zstd.h>

#include "common/frames/zstd_frame.hpp"
#include "zstd/seekable.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/host.hpp"

namespace zt::zstd {
namespace {

using frames::append;

constexpr std::uint64_t min_frame_length = 1024;
// The table has room for more, but zstd's own seekable library stops here.
constexpr std::uint64_t max_frames = 1U << 27;

class Encoder final : public sdk::Encoder {
 public:
  Encoder(std::uint64_t length, int level, std::uint64_t frame_length)
      : length_(length), settings_{.level = level, .checksum = true}, frame_length_(frame_length) {}

  std::uint64_t frame_length() const override { return frame_length_; }
  std::uint64_t max_encoded_length() const override { return ZSTD_compressBound(frame_length_); }

  std::size_t encode(std::uint64_t /*frame*/, sdk::Bytes bytes, sdk::MutableBytes out) override {
    return frames::compress_zstd(bytes, settings_, out).value();
  }

  std::string finish(std::span<const std::uint64_t> encoded_lengths) override {
    std::string table;
    append(table, table_magic);
    append(table, static_cast<std::uint32_t>((encoded_lengths.size() * entry_size) + footer_size));
    std::uint64_t left = length_;
    for (const std::uint64_t encoded_length : encoded_lengths) {
      const std::uint64_t decoded_length = std::min(left, frame_length_);
      append(table, static_cast<std::uint32_t>(encoded_length));
      append(table, static_cast<std::uint32_t>(decoded_length));
      left -= decoded_length;
    }
    append(table, static_cast<std::uint32_t>(encoded_lengths.size()));
    append(table, std::uint8_t{0});
    append(table, footer_magic);
    return table;
  }

 private:
  std::uint64_t length_;
  frames::ZstdSettings settings_;
  std::uint64_t frame_length_;
};

}  // namespace

std::unique_ptr<sdk::Encoder> make_encoder(std::uint64_t length, std::int64_t level,
                                           std::uint64_t frame_length) {
  if (level < ZSTD_minCLevel() || level > ZSTD_maxCLevel()) {
    sdk::misuse("zstd has no level ", level, "; choose one from ", ZSTD_minCLevel(), " to ",
                ZSTD_maxCLevel());
  }
  if (frame_length < min_frame_length || frame_length > frames::max_frame_length) {
    sdk::misuse("a frame cannot hold ", frame_length,
                " bytes; set frame to between 1KiB and 16MiB");
  }
  if (sdk::ceil_div(length, frame_length) > max_frames) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "a seek table cannot list ", length, " bytes in frames of ",
              frame_length, "; set frame to a larger size");
  }
  return std::make_unique<Encoder>(length, static_cast<int>(level), frame_length);
}

}  // namespace zt::zstd
