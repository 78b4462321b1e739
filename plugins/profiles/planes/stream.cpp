#include "planes/stream.hpp"

#ifdef ZT_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#include "common/frames/frames.hpp"
#include "planes/frame.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/host.hpp"

namespace zt::planes {
namespace {

using frames::append;
using frames::load;
using frames::malformed;
using sdk::Bytes;
using sdk::MutableBytes;

// The trailer is a u32 for each frame's stored size, then this footer:
//
//   0            8                  12         13           14             22          26
//   | u64 length | u32 frame length | u8 width | u8 rotated | u64 checksum | u32 magic |
constexpr std::size_t footer_size = 26;
constexpr std::size_t checksum_offset = 14;
constexpr std::uint32_t magic = 0x3150545A;  // "ZTP1"

constexpr std::size_t entry_size = sizeof(std::uint32_t);
constexpr std::size_t checksum_size = sizeof(std::uint64_t);
constexpr std::uint64_t frame_unit = 1024;
// A stored frame is longer than its content by no more than this, and is never shorter than that.
constexpr std::uint64_t max_frame_overhead = 64;
constexpr std::uint64_t min_stored_frame = 14;

bool is_frame_length(std::uint64_t length) {
  return length != 0 && length % frame_unit == 0 && length <= frames::max_frame_length;
}

// A frame's seed is its index, so that one in the wrong place is noticed.
std::uint64_t checksum(Bytes bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

struct Footer {
  std::uint64_t length = 0;
  std::uint64_t frame_length = 0;
  Element element{};
};

class Encoder final : public sdk::Encoder {
 public:
  explicit Encoder(const Footer& footer) : footer_(footer) {}

  std::uint64_t frame_length() const override { return footer_.frame_length; }
  std::uint64_t max_encoded_length() const override {
    return frame_bound(footer_.element, footer_.frame_length) + checksum_size;
  }

  std::size_t encode(std::uint64_t frame, Bytes bytes, MutableBytes out) override {
    const std::size_t size = encode_frame(footer_.element, bytes, out);
    frames::store(&out[size], checksum(out.first(size), frame));
    return size + checksum_size;
  }

  std::string finish(std::span<const std::uint64_t> encoded_lengths) override {
    std::string trailer;
    for (const std::uint64_t encoded_length : encoded_lengths) {
      append(trailer, static_cast<std::uint32_t>(encoded_length));
    }
    append(trailer, footer_.length);
    append(trailer, static_cast<std::uint32_t>(footer_.frame_length));
    append(trailer, static_cast<std::uint8_t>(footer_.element.width));
    append(trailer, static_cast<std::uint8_t>(footer_.element.rotated));
    append(trailer, checksum(sdk::as_bytes(trailer), 0));
    append(trailer, magic);
    return trailer;
  }

 private:
  Footer footer_;
};

class Decoder final : public frames::FrameReader {
 public:
  Decoder(std::shared_ptr<const sdk::Reader> stored, frames::FrameIndex index, Element element)
      : FrameReader(std::move(stored), std::move(index)), element_(element) {}

 private:
  void decode(std::size_t frame, Bytes stored, MutableBytes out) const override {
    const Bytes body = stored.first(stored.size() - checksum_size);
    if (checksum(body, frame) != load<std::uint64_t>(&stored[body.size()])) {
      malformed("does not match its checksum");
    }
    decode_frame(element_, body, out);
  }

  Element element_;
};

Footer read_footer(const sdk::Reader& stored, std::uint64_t stored_length) {
  if (stored_length < footer_size) {
    malformed("the stream of ", stored_length, " bytes is too short for a footer");
  }
  const auto bytes = frames::read_range(stored, stored_length - footer_size, footer_size);
  if (load<std::uint32_t>(&bytes[checksum_offset + checksum_size]) != magic) {
    malformed("the stream does not end with ZTP1");
  }
  const std::size_t width = load<std::uint8_t>(&bytes[12]);
  const unsigned rotated = load<std::uint8_t>(&bytes[13]);
  if (!std::has_single_bit(width) || width > max_width || rotated > (width > 1 ? 1U : 0U)) {
    malformed("the footer gives an impossible element: width ", width, ", rotation ", rotated);
  }
  const auto frame_length = load<std::uint32_t>(&bytes[8]);
  if (!is_frame_length(frame_length)) {
    malformed("the footer gives the impossible frame length ", frame_length);
  }
  return {load<std::uint64_t>(bytes.data()), frame_length, {width, rotated != 0}};
}

frames::FrameIndex read_index(const sdk::Reader& stored, std::uint64_t stored_length,
                              const Footer& footer) {
  const std::uint64_t count = sdk::ceil_div(footer.length, footer.frame_length);
  if (count * (entry_size + min_stored_frame) > stored_length - footer_size) {
    malformed("the stream of ", stored_length, " bytes cannot hold ", count, " frames");
  }
  const std::uint64_t start = stored_length - footer_size - (count * entry_size);
  const auto trailer = frames::read_range(stored, start, stored_length - start);
  const Bytes covered = Bytes(trailer).first((count * entry_size) + checksum_offset);
  if (checksum(covered, 0) != load<std::uint64_t>(&trailer[covered.size()])) {
    malformed("the trailer does not match its checksum");
  }
  frames::FrameIndex index{.length = footer.length, .frame_length = footer.frame_length};
  for (std::size_t frame = 0; frame < count; ++frame) {
    const auto size = load<std::uint32_t>(&trailer[frame * entry_size]);
    if (size < min_stored_frame || size > footer.frame_length + max_frame_overhead) {
      malformed("frame ", frame + 1, " cannot be stored in ", size, " bytes");
    }
    index.offsets.push_back(index.offsets.back() + size);
  }
  if (index.offsets.back() != start) {
    malformed("the frames take ", index.offsets.back(), " bytes, but the trailer starts at ",
              start);
  }
  return index;
}

}  // namespace

std::unique_ptr<sdk::Encoder> make_encoder(zt_dtype dtype, std::uint64_t length,
                                           std::uint64_t frame_length) {
  if (!is_frame_length(frame_length)) {
    sdk::misuse("a frame cannot hold ", frame_length,
                " bytes; set frame to a multiple of 1KiB, up to 16MiB");
  }
  const bool floating = dtype >= ZT_DTYPE_F16 && dtype <= ZT_DTYPE_F64;
  const std::size_t width = dtype < sdk::dtypes.size() ? sdk::dtypes[dtype].width : 1;
  return std::make_unique<Encoder>(Footer{length, frame_length, {width, floating}});
}

std::unique_ptr<sdk::Reader> open(std::shared_ptr<const sdk::Reader> stored,
                                  std::uint64_t stored_length, std::uint64_t length) {
  const Footer footer = read_footer(*stored, stored_length);
  if (footer.length != length) {
    malformed("the frames hold ", footer.length, " bytes, but the part has ", length);
  }
  frames::FrameIndex index = read_index(*stored, stored_length, footer);
  return std::make_unique<Decoder>(std::move(stored), std::move(index), footer.element);
}

}  // namespace zt::planes
