// The digests of the .zt specification, spelled "ALGORITHM:HEX".
#pragma once

#include "zt/digest.hpp"
#include "zt/value.hpp"

namespace zt {

// Of a digest, or of a bare name. Nothing for an algorithm that is not registered.
std::optional<DigestAlgorithm> digest_algorithm(std::string_view digest);

std::uint64_t xxh3(ByteSpan bytes);
std::string digest_of(DigestAlgorithm algorithm, ByteSpan bytes);

class Hasher {
 public:
  static std::unique_ptr<Hasher> make(DigestAlgorithm algorithm);
  virtual ~Hasher() = default;
  virtual void update(ByteSpan bytes) = 0;
  // Call it once.
  virtual std::string finish() = 0;
};

}  // namespace zt
