// Encodings: see zt/abi/profile.h, which explains every field.
#pragma once

#include "zt/sdk/detail/marshal.hpp"
#include "zt/sdk/option.hpp"

namespace zt::sdk {

class Encoder {
 public:
  virtual ~Encoder() = default;
  virtual std::uint64_t frame_length() const = 0;
  virtual std::uint64_t max_encoded_length() const = 0;
  // Returns the count of bytes written. Frames come on many threads, unless frame_length() is 0.
  virtual std::size_t encode(std::uint64_t frame, Bytes bytes, MutableBytes out) = 0;
  // Returns the trailer.
  virtual std::string finish(std::span<const std::uint64_t> encoded_lengths) = 0;
};

struct Encoding {
  const char* id = nullptr;
  const char* descriptor = nullptr;
  std::vector<Option> options{};
  std::unique_ptr<Encoder> (*begin)(const Part&, const Value& options) = nullptr;
  std::unique_ptr<Reader> (*open)(std::shared_ptr<const Reader> stored, std::uint64_t stored_length,
                                  std::uint64_t length) = nullptr;
};

namespace detail {

// The host owns the result, and frees it through `release`.
inline const zt_encoder* give(std::unique_ptr<Encoder> encoder) {
  struct Owned {
    zt_encoder slots = sized<zt_encoder>();
    std::unique_ptr<Encoder> encoder;
  };
  auto owned = std::make_unique<Owned>();
  zt_encoder& slots = owned->slots;
  slots.self = owned.get();
  slots.frame_length = encoder->frame_length();
  slots.max_encoded_length = encoder->max_encoded_length();
  slots.encode = [](void* self, std::uint64_t frame, zt_str bytes, void* out, std::size_t* count) {
    const Owned& owner = *static_cast<Owned*>(self);
    const MutableBytes room(static_cast<std::byte*>(out), owner.slots.max_encoded_length);
    return guard([&] { *count = owner.encoder->encode(frame, as_bytes(view(bytes)), room); });
  };
  slots.finish = [](void* self, const std::uint64_t* lengths, std::size_t count, zt_value** out) {
    Encoder& code = *static_cast<Owned*>(self)->encoder;
    return guard([&] { *out = Value::bytes(as_bytes(code.finish({lengths, count}))).give(); });
  };
  slots.release = destroy<Owned>;
  owned->encoder = std::move(encoder);
  return &owned.release()->slots;
}

inline const zt_encoding* lower(Arena& arena, const Encoding& encoding) {
  auto* raw = arena.keep(sized<zt_encoding>());
  raw->self = arena.keep(encoding);
  raw->id = encoding.id;
  raw->descriptor = encoding.descriptor;
  raw->options = arena.options(encoding.options);
  if (encoding.begin != nullptr) {
    raw->begin = [](void* self, const zt_part* part, const zt_value* options,
                    const zt_encoder** out) {
      const auto begin = static_cast<Encoding*>(self)->begin;
      return guard([&] { *out = give(begin(import_part(*part), Value::copy_of(options))); });
    };
  }
  if (encoding.open != nullptr) {
    raw->open = [](void* self, const zt_reader* stored, std::uint64_t stored_length,
                   std::uint64_t length, const zt_reader** out) {
      const auto open = static_cast<Encoding*>(self)->open;
      return guard([&] {
        *out = give(std::shared_ptr<const Reader>(
            open(std::make_shared<HostReader>(stored), stored_length, length)));
      });
    };
  }
  return raw;
}

}  // namespace detail
}  // namespace zt::sdk
