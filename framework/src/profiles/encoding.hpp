// Running an encoding's code.
#pragma once

#include "profiles/profile.hpp"
#include "zt/transform.hpp"

namespace zt {

// Serves the decoded bytes of a located, encoded part. It touches nothing until it is used; an
// unknown encoding is then Unsupported, and bad bytes are Malformed under the rule "Encoding".
std::shared_ptr<const Reader> open_decoder(const Context& context, const PartInfo& part);

struct ChosenEncoding {
  Profile profile;
  zt_encoding slots{};
  Value options;
};

// As zt_encoder.
class Encoder {
 public:
  Encoder(const ChosenEncoding& encoding, const PartInfo& part);

  std::uint64_t frame_length() const { return slots_->frame_length; }
  std::uint64_t max_encoded_length() const { return slots_->max_encoded_length; }
  std::size_t encode(std::uint64_t frame, ByteSpan bytes, MutableByteSpan out) const;
  std::string finish(std::span<const std::uint64_t> encoded_lengths) const;

 private:
  std::string id_;
  std::shared_ptr<const zt_encoder> slots_;
};

// Resolves a short name and checks the options.
ChosenEncoding choose_encoding(const Context& context, const ProfileChoice& choice);

}  // namespace zt
