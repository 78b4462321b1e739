#include <algorithm>

#include "planes/dispatch.hpp"
#include "planes/huffman.hpp"

namespace zt::planes {
namespace {

using frames::load;
using frames::malformed;

// A table entry has codes that lie whole in the next `window_bits`, up to six:
//
//   bit 63                           16       8      0
//      | values, the first lowest     | count | bits |
//
// It is 0 where a longer code starts, so that the stream stands still until someone looks.
constexpr unsigned window_bits = 11;
constexpr unsigned max_entry_values = 6;

// A round is as many look-ups as one load of 57 bits feeds, and then perhaps one long code.
constexpr unsigned round_lookups = 57 / window_bits;
constexpr std::size_t round_input = ((round_lookups * window_bits) + max_code_length + 7) / 8;
constexpr std::size_t round_output = ((round_lookups - 1) * max_entry_values) + 8;

struct Stream {
  Bytes in;
  std::size_t bit = 0;
  std::byte* out = nullptr;
  std::byte* out_end = nullptr;

  // How many rounds stay within both buffers, whatever the bits are.
  std::size_t safe_rounds() const {
    const std::size_t unread = in.size() - std::min(in.size(), (bit + 7) / 8);
    return std::min(unread / round_input, static_cast<std::size_t>(out_end - out) / round_output);
  }
};

class Decoder {
 public:
  explicit Decoder(const CodeLengths& lengths) : lengths_(lengths), codes_(assign_codes(lengths)) {
    for (unsigned bits = 0; bits <= window_bits; ++bits) {
      build_table(bits);
    }
  }

  void decode(std::span<Stream, stream_count> streams) const {
    decode_rounds(streams);
    for (Stream& stream : streams) {
      decode_rounds(std::span<Stream, 1>(&stream, 1));
      while (stream.out != stream.out_end) {
        decode_one(stream);
      }
      if ((stream.bit + 7) / 8 != stream.in.size()) {
        malformed("has a Huffman stream that does not end with its last value");
      }
    }
  }

 private:
  const std::uint64_t* table(unsigned bits) const { return &tables_[std::size_t{1} << bits]; }

  // After a code of n bits, the rest of a window is what the table for n bits fewer says.
  void build_table(unsigned bits) {
    std::uint64_t* entry = &tables_[std::size_t{1} << bits];
    std::uint64_t* const end = entry + (std::size_t{1} << bits);
    for (const Code code : codes_) {
      if (code.length > bits) {
        break;
      }
      const std::uint64_t head = (std::uint64_t{code.value} << 16) | (1U << 8) | code.length;
      const unsigned rest_bits = bits - code.length;
      const std::uint64_t* const rest = table(rest_bits);
      const std::size_t count = std::size_t{1} << rest_bits;
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i) {
        // A full entry has no room for another value, so the code then stands alone.
        const std::uint64_t kept = (rest[i] & 0xFF00) == max_entry_values << 8 ? 0 : rest[i];
        entry[i] = (kept >> 16 << 24) + (kept & 0xFFFF) + head;
      }
      entry += count;
    }
    std::fill(entry, end, 0);
  }

  // Reads zeros beyond the stream's end, which decode() then refuses.
  [[gnu::noinline]] void decode_one(Stream& stream) const {
    std::uint32_t window = 0;
    for (std::size_t at = stream.bit / 8; at < (stream.bit / 8) + 4; ++at) {
      window = (window << 8) | (at < stream.in.size() ? load<std::uint8_t>(&stream.in[at]) : 0U);
    }
    window <<= stream.bit % 8;
    const std::uint64_t entry = table(window_bits)[window >> (32 - window_bits)];
    const auto is_below = [&](const Code& code) {
      return code.bits < window >> (32 - code.length);
    };
    const auto value = entry != 0 ? static_cast<std::uint8_t>(entry >> 16)
                                  : std::ranges::partition_point(codes_, is_below)->value;
    *stream.out++ = std::byte{value};
    stream.bit += lengths_[value];
  }

  template <std::size_t Count>
  void decode_rounds(std::span<Stream, Count> streams) const {
    const auto safe_rounds = [&] {
      return std::ranges::min(streams, {}, &Stream::safe_rounds).safe_rounds();
    };
    for (std::size_t rounds = safe_rounds(); rounds != 0; rounds = safe_rounds()) {
      while (rounds-- != 0) {
        decode_round(streams);
      }
    }
  }

  // The loops are unrolled so that the arrays live in registers. A window ends with a marker bit,
  // whose place says how many bits have been shifted out.
  template <std::size_t Count>
  void decode_round(std::span<Stream, Count> streams) const {
    const std::uint64_t* const entries = table(window_bits);
    std::array<std::uint64_t, Count> windows{};
    std::array<std::byte*, Count> outs{};
#pragma GCC unroll 4
    for (std::size_t i = 0; i < Count; ++i) {
      const auto word = load<std::uint64_t>(&streams[i].in[streams[i].bit / 8]);
      windows[i] = (__builtin_bswap64(word) | 1) << (streams[i].bit % 8);
      outs[i] = streams[i].out;
    }
#pragma GCC unroll 5
    for (unsigned lookup = 0; lookup < round_lookups; ++lookup) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < Count; ++i) {
        const std::uint64_t entry = entries[windows[i] >> (64 - window_bits)];
        windows[i] <<= entry % 64;
        frames::store(outs[i], entry >> 16);
        outs[i] += (entry >> 8) & 0xFF;
        if (lookup + 1 == round_lookups) {
          streams[i].bit = (streams[i].bit / 8 * 8) + __builtin_ctzll(windows[i]);
          streams[i].out = outs[i];
          if (entry == 0) [[unlikely]] {
            decode_one(streams[i]);
          }
        }
      }
    }
  }

  CodeLengths lengths_;
  std::vector<Code> codes_;
  std::array<std::uint64_t, 2 << window_bits> tables_;  // the one for n bits starts at 2^n
};

void decode_streams(const CodeLengths* lengths, std::span<Stream, stream_count> streams) {
  Decoder(*lengths).decode(streams);
}

CodeLengths take_lengths(Bytes& payload) {
  const Bytes range = frames::take(payload, 2);
  const auto lowest = std::to_integer<std::size_t>(range[0]);
  const auto highest = std::to_integer<std::size_t>(range[1]);
  const std::size_t count = highest >= lowest ? highest - lowest + 1 : 0;
  const Bytes packed = frames::take(payload, (count + 1) / 2);
  CodeLengths lengths{};
  for (std::size_t i = 0; i < count; ++i) {
    lengths[lowest + i] = std::to_integer<std::uint8_t>(packed[i / 2] >> (i % 2 * 4)) & 0xF;
  }
  if (!is_complete(lengths)) {
    malformed("has code lengths that make no complete Huffman code");
  }
  return lengths;
}

}  // namespace

void decode_huffman(Bytes payload, MutableBytes plane) {
  const CodeLengths lengths = take_lengths(payload);
  const Bytes sizes = frames::take(payload, stream_count * sizeof(std::uint32_t));
  std::array<Stream, stream_count> streams;
  for (std::size_t i = 0; i < stream_count; ++i) {
    const MutableBytes share = stream_share(plane, i);
    const auto size = load<std::uint32_t>(&sizes[i * sizeof(std::uint32_t)]);
    streams[i] = {frames::take(payload, size), 0, share.data(), share.data() + share.size()};
  }
  if (!payload.empty()) {
    malformed("has bytes after its Huffman streams");
  }
  dispatch<decode_streams>(&lengths, std::span(streams));
}

}  // namespace zt::planes
