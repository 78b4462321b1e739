// Running an encoding's code.
#pragma once

#include "zt/transform.hpp"

namespace zt {

// Serves the decoded bytes of a located, encoded part. It touches nothing until it is used; an
// unknown encoding is then Unsupported, and bad bytes are Malformed under the rule "Encoding".
std::shared_ptr<const Reader> open_decoder(const Context& context, const PartInfo& part);

// As zt_encoder.
class Encoder {
 public:
  virtual ~Encoder() = default;
  virtual std::uint64_t frame_length() const = 0;
  virtual std::uint64_t max_encoded_length() const = 0;
  virtual std::size_t encode(std::uint64_t frame, ByteSpan bytes, MutableByteSpan out) const = 0;
  virtual std::string finish(std::span<const std::uint64_t> encoded_lengths) const = 0;
};

struct ChosenEncoding {
  std::string id;
  std::function<std::unique_ptr<Encoder>(const PartInfo&)> begin;
};

// Resolves a short name and checks the options. Given a layout, it points to --quantize.
ChosenEncoding choose_encoding(const Context& context, const ProfileChoice& choice);

}  // namespace zt
