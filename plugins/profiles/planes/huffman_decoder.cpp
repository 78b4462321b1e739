#include <algorithm>

#include "planes/dispatch.hpp"
#include "planes/huffman.hpp"
#include "planes/lookup_table.hpp"

namespace zt::planes {
namespace {

using frames::load;
using frames::malformed;

constexpr std::size_t word_size = sizeof(std::uint64_t);

// A round is as many look-ups as one refill feeds. The first may find a long code instead.
constexpr unsigned refilled_bits = 56;
constexpr unsigned round_lookups = refilled_bits / LookupTable::index_bits;
constexpr std::size_t round_input =
    (max_code_length + ((round_lookups - 1) * LookupTable::index_bits) + 7) / 8;
constexpr std::size_t round_output = ((round_lookups - 1) * LookupTable::max_values) + word_size;
// A refill loads the word after the one that the window may hold.
constexpr std::size_t refill_reach = 2 * word_size;

std::uint64_t load_big_endian(const std::byte* at) {
  return __builtin_bswap64(load<std::uint64_t>(at));
}

struct Stream {
  Bytes in;
  std::size_t bit = 0;
  std::byte* out = nullptr;
  std::byte* out_end = nullptr;

  std::size_t room() const { return out_end - out; }

  // How many rounds stay within both buffers, whatever the bits are.
  std::size_t safe_rounds() const {
    const std::size_t unread = in.size() - std::min(in.size(), (bit / 8) + refill_reach);
    return std::min(unread / round_input, room() / round_output);
  }

  // The next 57 bits or more, with zeros for those beyond the end.
  std::uint64_t peek() const {
    const Bytes rest = in.subspan(std::min(in.size(), bit / 8));
    if (rest.size() >= word_size) {
      return load_big_endian(rest.data()) << (bit % 8);
    }
    std::uint64_t word = 0;
    for (std::size_t at = 0; at < rest.size(); ++at) {
      word |= std::to_integer<std::uint64_t>(rest[at]) << (56 - (8 * at));
    }
    return word << (bit % 8);
  }
};

// A stream's position as registers hold it. It checks no bounds: see Stream::safe_rounds().
class Cursor {
 public:
  explicit Cursor(Stream& stream)
      : stream_(&stream), in_(&stream.in[stream.bit / 8]), out_(stream.out) {
    refill();
    skip(stream.bit % 8);
    refill();
  }

  void start_round(const LookupTable& table) {
    if (table.bits[LookupTable::index(window_)] != 0) [[likely]] {
      look_up(table);
      return;
    }
    const std::uint8_t value = table.long_value(window_);
    *out_++ = std::byte{value};
    skip(table.lengths[value]);
    refill();
  }

  // At a long code it stands still until the next round, which saves a branch.
  void look_up(const LookupTable& table) {
    const std::size_t index = LookupTable::index(window_);
    skip(table.bits[index]);
    frames::store(out_, table.values[index]);
    out_ += table.counts[index];
  }

  // Where it loads from was settled a round ago, so the load does not wait for the last look-up.
  void refill() {
    window_ |= load_big_endian(in_) >> held_;
    in_ += (held_ ^ 63) / 8;
    held_ |= refilled_bits;
  }

  void save() const {
    stream_->bit = (8 * (in_ - stream_->in.data())) - held_;
    stream_->out = out_;
  }

 private:
  void skip(std::uint64_t bits) {
    window_ <<= bits;
    held_ -= bits;
  }

  Stream* stream_;
  const std::byte* in_;
  std::byte* out_;
  std::uint64_t window_ = 0;
  std::uint64_t held_ = 0;  // how many of the window's bits are from before `in_`: at most 63
};

// The cursors are separate arguments because GCC keeps an array of them in memory.
void run_rounds(const LookupTable& table, std::size_t rounds,
                std::same_as<Cursor> auto... cursors) {
  while (rounds-- != 0) {
    (cursors.start_round(table), ...);
    for (unsigned lookup = 1; lookup < round_lookups; ++lookup) {
      (cursors.look_up(table), ...);
    }
    (cursors.refill(), ...);
  }
  (cursors.save(), ...);
}

// Decodes the streams side by side, until one is near its end.
void decode_rounds(const LookupTable& table, std::same_as<Stream> auto&... streams) {
  while (const std::size_t rounds = std::min({streams.safe_rounds()...})) {
    run_rounds(table, rounds, Cursor(streams)...);
  }
}

void decode_end(const LookupTable& table, Stream stream) {
  while (stream.room() != 0) {
    const std::uint64_t window = stream.peek();
    const std::size_t index = LookupTable::index(window);
    const bool is_long = table.bits[index] == 0;
    if (!is_long && stream.room() >= word_size) {
      frames::store(stream.out, table.values[index]);
      stream.out += table.counts[index];
      stream.bit += table.bits[index];
    } else {
      const auto value =
          is_long ? table.long_value(window) : static_cast<std::uint8_t>(table.values[index]);
      *stream.out++ = std::byte{value};
      stream.bit += table.lengths[value];
    }
  }
  if ((stream.bit + 7) / 8 != stream.in.size()) {
    malformed("has a Huffman stream that does not end with its last value");
  }
}

void decode_streams(const CodeLengths* lengths, std::span<Stream, stream_count> streams) {
  const LookupTable table(*lengths);
  static_assert(stream_count == 4);
  decode_rounds(table, streams[0], streams[1], streams[2], streams[3]);
  for (Stream& stream : streams) {
    decode_rounds(table, stream);
    decode_end(table, stream);
  }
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
