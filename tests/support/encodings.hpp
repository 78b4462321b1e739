// Drives an encoding's code without a host, and holds what every framed encoding must do.
#pragma once

#include <atomic>
#include <cstring>
#include <thread>

#include "support/testing.hpp"
#include "zt/sdk/encoding.hpp"

namespace zt::testing {

class StoredBytes final : public sdk::Reader {
 public:
  explicit StoredBytes(std::string bytes) : bytes_(std::move(bytes)) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    if (out.empty() || offset > bytes_.size() || out.size() > bytes_.size() - offset) {
      throw std::out_of_range("a read that the interface forbids");
    }
    std::memcpy(out.data(), bytes_.data() + offset, out.size());
    ++reads;
  }

  mutable std::atomic<std::size_t> reads = 0;

 private:
  std::string bytes_;
};

using Open = decltype(sdk::Encoding::open);

inline std::string encode_all(sdk::Encoder& encoder, std::string_view bytes) {
  std::string stored;
  std::vector<std::uint64_t> sizes;
  std::vector<std::byte> room(encoder.max_encoded_length());
  for (std::size_t at = 0; at < bytes.size(); at += encoder.frame_length()) {
    const sdk::Bytes frame = sdk::as_bytes(bytes.substr(at, encoder.frame_length()));
    sizes.push_back(encoder.encode(sizes.size(), frame, room));
    stored += sdk::as_text(sdk::Bytes(room).first(sizes.back()));
  }
  return stored + encoder.finish(sizes);
}

inline std::string read_range(const sdk::Reader& reader, std::size_t offset, std::size_t length) {
  std::string bytes(length, '?');
  reader.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

inline std::string decode_all(Open open, const std::string& stored, std::size_t length) {
  return read_range(*open(std::make_shared<StoredBytes>(stored), stored.size(), length), 0, length);
}

// The cause of the refusal that `body` throws under `rule`, or nothing if it succeeds.
inline std::string cause_of(const std::function<void()>& body, std::string_view rule = "Encoding") {
  try {
    body();
  } catch (const sdk::Error& error) {
    CHECK(error.kind == (rule == "Usage" ? ZT_ERROR_INVALID_INPUT : ZT_ERROR_MALFORMED));
    CHECK(error.rule == rule);
    return error.cause;
  }
  return {};
}

// `stored` encodes `bytes` in at least four frames of 1 KiB.
inline void check_ranged_reads(Open open, const std::string& stored, const std::string& bytes) {
  const auto source = std::make_shared<StoredBytes>(stored);
  const auto reader = open(source, stored.size(), bytes.size());
  CHECK(reader->granule() == 1024);
  const auto frames_read = [&](std::size_t offset, std::size_t length) {
    source->reads = 0;
    CHECK(read_range(*reader, offset, length) == bytes.substr(offset, length));
    return source->reads.load();
  };
  CHECK(frames_read(1024, 1024) == 1);
  CHECK(frames_read(1023, 1026) == 3);
  CHECK(frames_read(bytes.size() - 1, 1) == 1);
  CHECK(frames_read(5, 10) == 1);

  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (std::size_t first = 0; first < 4; ++first) {
    threads.emplace_back([&, first] {
      for (std::size_t at = first; at + 1500 < bytes.size(); at += 97) {
        wrong += read_range(*reader, at, 1500) == bytes.substr(at, 1500) ? 0 : 1;
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  CHECK(wrong == 0);
}

// Cuts `stored` at every length and flips a bit in every byte. Gives the count of flips that made
// no difference; any other must be refused.
inline std::size_t check_damage(Open open, const std::string& stored, const std::string& bytes) {
  std::size_t harmless = 0;
  for (std::size_t at = 0; at < stored.size(); ++at) {
    CAPTURE(at);
    CHECK(!cause_of([&] { decode_all(open, stored.substr(0, at), bytes.size()); }).empty());
    std::string damaged = stored;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << (at % 8)));
    const auto decode = [&] { CHECK(decode_all(open, damaged, bytes.size()) == bytes); };
    harmless += cause_of(decode).empty() ? 1 : 0;
  }
  return harmless;
}

}  // namespace zt::testing
