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

// The codes of two values, by the u16 that they make.
struct Pair {
  std::uint32_t bits;
  std::uint32_t length;
};

// Fills in the pairs that can occur. Gives null if `count` values would not repay that.
const Pair* pair_table(const std::vector<Code>& codes, std::size_t count) {
  if (codes.size() * codes.size() > count / 4) {
    return nullptr;
  }
  thread_local std::vector<Pair> table(1 << 16);
  Pair* const pairs = table.data();
  for (const Code second : codes) {
    for (const Code first : codes) {
      pairs[(second.value << 8) | first.value] = {
          (std::uint32_t{first.bits} << second.length) | second.bits,
          std::uint32_t{first.length} + second.length};
    }
  }
  return pairs;
}

std::byte* encode_stream(Bytes values, const Code* codes, const Pair* pairs, std::byte* out) {
  BitWriter writer(out);
  const std::size_t whole = pairs != nullptr ? values.size() / 4 * 4 : 0;
  for (std::size_t at = 0; at < whole; at += 4) {
    const Pair first = pairs[frames::load<std::uint16_t>(&values[at])];
    const Pair second = pairs[frames::load<std::uint16_t>(&values[at + 2])];
    writer.put((std::uint64_t{first.bits} << second.length) | second.bits,
               first.length + second.length);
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
  const std::vector<Code> assigned = assign_codes(lengths);
  const Pair* const pairs = pair_table(assigned, plane.size());
  std::array<Code, 256> codes{};
  for (const Code& code : assigned) {
    codes[code.value] = code;
  }
  const std::vector<std::uint8_t> packed = pack_lengths(lengths);
  std::memcpy(out.data(), packed.data(), packed.size());
  std::byte* const sizes = out.data() + packed.size();
  std::byte* start = sizes + (stream_count * sizeof(std::uint32_t));
  for (std::size_t stream = 0; stream < stream_count; ++stream) {
    std::byte* const end =
        dispatch<encode_stream>(stream_share(plane, stream), codes.data(), pairs, start);
    frames::store(sizes + (stream * sizeof(std::uint32_t)),
                  static_cast<std::uint32_t>(end - start));
    start = end;
  }
  return start - out.data();
}

}  // namespace zt::planes
