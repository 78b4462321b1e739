#include "profiles/encoding.hpp"

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "kit/tool/self_test/trial.hpp"

namespace zt {
namespace {

constexpr std::uint64_t stream_piece = std::uint64_t{1} << 20;

// Frames are encoded on several threads at once, and the pieces of a stream in turn.
std::string encode(const Trial& trial, DType dtype, std::string_view bytes, unsigned threads) {
  const ChosenEncoding encoding = choose_encoding(trial.context, {trial.profile.id()});
  const Encoder encoder(encoding, {.dtype = dtype, .length = bytes.size()});
  const bool framed = encoder.frame_length() != 0;
  const std::uint64_t step = framed ? encoder.frame_length() : stream_piece;
  const unsigned workers = framed ? threads : 1;
  std::vector<std::string> frames(ceil_div(bytes.size(), step));
  std::vector<std::uint64_t> lengths(frames.size());
  run_workers(workers, [&](unsigned worker) {
    std::vector<std::byte> out(encoder.max_encoded_length());
    for (std::size_t i = worker; i < frames.size(); i += workers) {
      lengths[i] = encoder.encode(i, as_bytes(bytes.substr(i * step, step)), out);
      frames[i] = as_text(std::span(out).first(lengths[i]));
    }
  });
  std::string stored;
  for (const std::string& frame : frames) {
    stored += frame;
  }
  return stored + encoder.finish(lengths);
}

std::shared_ptr<const Reader> open(const Trial& trial, std::string stored, std::uint64_t length) {
  PartInfo part;
  part.length = length;
  part.encoding = trial.profile.id();
  return open_decoder(trial.context, holding(std::move(part), std::move(stored)));
}

std::string decode(const Trial& trial, std::string stored, std::uint64_t length) {
  std::string bytes(length, '\0');
  if (length != 0) {
    open(trial, std::move(stored), length)->read(0, std::as_writable_bytes(std::span(bytes)));
  }
  return bytes;
}

// Weights, a run of zeros and weights again, to `length` bytes.
std::string sample(std::size_t length) {
  const std::vector<float> weights = sample_weights(ceil_div(length, sizeof(float)));
  std::string bytes(as_text(std::as_bytes(std::span(weights))).substr(0, length));
  return bytes.replace(length / 2, length / 8, length / 8, '\0');
}

void try_round_trips(const Trial& trial) {
  for (const DType dtype : {DType::U8, DType::BF16, DType::F32, DType::F64}) {
    for (const std::size_t count : {0, 1, 3, 1000, 70'001}) {
      const std::string bytes = sample(count * width(dtype));
      expect_bytes(fmt::format("{} elements of {}, decoded", count, to_string(dtype)),
                   decode(trial, encode(trial, dtype, bytes, 1), bytes.size()), bytes);
    }
  }
}

void try_threads(const Trial& trial) {
  const std::string bytes = sample((2 * stream_piece) + 4100);
  const std::string stored = encode(trial, DType::F32, bytes, 1);
  expect_bytes("encoded on many threads", encode(trial, DType::F32, bytes, 4), stored);
  const auto reader = open(trial, stored, bytes.size());
  expect_ranges(as_bytes(bytes), 1,
                [&](std::uint64_t offset, MutableByteSpan out) { reader->read(offset, out); });
}

// Losing only a trailer may do no harm, so the right bytes are as good as a refusal.
void try_truncation(const Trial& trial) {
  const std::string bytes = sample(20'000);
  const std::string stored = encode(trial, DType::F32, bytes, 1);
  const std::size_t size = stored.size();
  for (const std::size_t kept : {size - 1, size - 9, size / 2, std::size_t{7}, std::size_t{0}}) {
    std::string decoded;
    try {
      decoded = decode(trial, stored.substr(0, kept), bytes.size());
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Plugin) {
        throw;
      }
      continue;
    }
    expect_bytes(fmt::format("cut to {} bytes and still accepted", kept), decoded, bytes);
  }
}

}  // namespace

void try_encoding(Trial& trial) {
  if (!trial.profile.with(&zt_encoding::open)) {
    return;
  }
  trial.check_vectors([&](const KnownAnswer& vector) {
    const std::string bytes = from_hex(vector.hex);
    expect_bytes("decoded", decode(trial, from_hex(vector.encoded_hex), bytes.size()), bytes);
  });
  if (trial.profile.with(&zt_encoding::begin).has_value()) {
    trial.check("round trips", [&] { try_round_trips(trial); });
    trial.check("ranges on many threads", [&] { try_threads(trial); });
    trial.check("truncated input", [&] { try_truncation(trial); });
  }
}

}  // namespace zt
