// The digests of the .zt specification, spelled "ALGORITHM:HEX".
#pragma once

#include "zt/digest.hpp"
#include "zt/value.hpp"

struct XXH3_state_s;
struct evp_md_ctx_st;

namespace zt {

// Of a digest, or of a bare name. Nothing for an algorithm that is not registered.
std::optional<DigestAlgorithm> digest_algorithm(std::string_view digest);

std::uint64_t xxh3(ByteSpan bytes);
std::string digest_of(DigestAlgorithm algorithm, ByteSpan bytes);

class Hasher {
 public:
  explicit Hasher(DigestAlgorithm algorithm);
  void update(ByteSpan bytes);
  // Call it once.
  std::string finish();

 private:
  std::shared_ptr<XXH3_state_s> xxh3_;  // one of the two
  std::shared_ptr<evp_md_ctx_st> sha256_;
};

}  // namespace zt
