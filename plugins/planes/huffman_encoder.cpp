#include <algorithm>
#include <numeric>

#include "planes/dispatch.hpp"
#include "planes/huffman.hpp"

namespace zt::planes {
namespace {

std::vector<std::uint8_t> pack_lengths(const CodeLengths& lengths) {
  const auto occurs = [](std::uint8_t length) { return length != 0; };
  const auto lowest = std::ranges::find_if(lengths, occurs) - lengths.begin();
  const auto highest = lengths.rend() - std::find_if(lengths.rbegin(), lengths.rend(), occurs) - 1;
  std::vector<std::uint8_t> packed{static_cast<std::uint8_t>(lowest),
                                   static_cast<std::uint8_t>(highest)};
  for (auto value = lowest; value <= highest; value += 2) {
    const int next = value < highest ? lengths[value + 1] : 0;
    packed.push_back(static_cast<std::uint8_t>(lengths[value] | (next << 4)));
  }
  return packed;
}

// Writes the most significant bit of each byte first.
class BitWriter {
 public:
  explicit BitWriter(std::byte* out) : out_(out) {}

  // From 1 to 56 bits.
  void put(std::uint64_t bits, unsigned count) {
    pending_ = (pending_ << count) | bits;
    count_ += count;
    frames::store(out_, __builtin_bswap64(pending_ << (64 - count_)));
    out_ += count_ / 8;
    count_ %= 8;
  }

  std::byte* end() const { return out_ + (count_ != 0 ? 1 : 0); }

 private:
  std::byte* out_;
  std::uint64_t pending_ = 0;
  unsigned count_ = 0;
};

std::byte* encode_stream(Bytes values, const Code* codes, std::byte* out) {
  constexpr std::size_t group = 56 / max_code_length;
  BitWriter writer(out);
  const std::size_t whole = values.size() / group * group;
  for (std::size_t at = 0; at < whole; at += group) {
    std::uint64_t bits = 0;
    unsigned count = 0;
#pragma GCC unroll 4
    for (std::size_t member = 0; member < group; ++member) {
      const Code& code = codes[std::to_integer<std::size_t>(values[at + member])];
      bits = (bits << code.length) | code.bits;
      count += code.length;
    }
    writer.put(bits, count);
  }
  for (const std::byte value : values.subspan(whole)) {
    const Code& code = codes[std::to_integer<std::size_t>(value)];
    writer.put(code.bits, code.length);
  }
  return writer.end();
}

}  // namespace

std::size_t huffman_size(const Histogram& counts, const CodeLengths& lengths) {
  const std::uint64_t bits =
      std::inner_product(counts.begin(), counts.end(), lengths.begin(), std::uint64_t{0});
  return pack_lengths(lengths).size() + (stream_count * sizeof(std::uint32_t)) +
         ((bits + (7 * stream_count)) / 8);
}

std::size_t encode_huffman(Bytes plane, const CodeLengths& lengths, MutableBytes out) {
  std::array<Code, 256> codes{};
  for (const Code& code : assign_codes(lengths)) {
    codes[code.value] = code;
  }
  const std::vector<std::uint8_t> packed = pack_lengths(lengths);
  std::memcpy(out.data(), packed.data(), packed.size());
  std::byte* const sizes = out.data() + packed.size();
  std::byte* start = sizes + (stream_count * sizeof(std::uint32_t));
  for (std::size_t stream = 0; stream < stream_count; ++stream) {
    std::byte* const end =
        dispatch<encode_stream>(stream_share(plane, stream), codes.data(), start);
    frames::store(sizes + (stream * sizeof(std::uint32_t)),
                  static_cast<std::uint32_t>(end - start));
    start = end;
  }
  return start - out.data();
}

}  // namespace zt::planes
