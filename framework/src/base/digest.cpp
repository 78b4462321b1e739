#include "base/digest.hpp"

#include <openssl/evp.h>
#include <xxhash.h>
#ifdef ZT_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>  // redirects the XXH3 calls to the widest vectors of this processor
#endif

#include <array>

#include <fmt/format.h>
#include "base/fail.hpp"

namespace zt {
namespace {

// xxHash picks its kernels on first use, without a lock.
void pick_xxh3_kernels() {
  static const std::array<char, 512> long_enough{};
  [[maybe_unused]] static const std::uint64_t once =
      XXH3_64bits(long_enough.data(), long_enough.size());
}

void check_sha256(int status) {
  if (status != 1) {
    fail(ErrorKind::Unsupported, "OpenSSL cannot compute SHA-256");
  }
}

}  // namespace

std::optional<DigestAlgorithm> digest_algorithm(std::string_view digest) {
  const std::string_view name = digest.substr(0, digest.find(':'));
  if (name == "xxh3") {
    return DigestAlgorithm::Xxh3;
  }
  return name == "sha256" ? std::optional(DigestAlgorithm::Sha256) : std::nullopt;
}

std::uint64_t xxh3(ByteSpan bytes) {
  pick_xxh3_kernels();
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string digest_of(DigestAlgorithm algorithm, ByteSpan bytes) {
  Hasher hasher(algorithm);
  hasher.update(bytes);
  return hasher.finish();
}

Hasher::Hasher(DigestAlgorithm algorithm) {
  if (algorithm == DigestAlgorithm::Sha256) {
    sha256_.reset(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    check_sha256(sha256_ ? EVP_DigestInit_ex(sha256_.get(), EVP_sha256(), nullptr) : 0);
    return;
  }
  pick_xxh3_kernels();
  xxh3_.reset(XXH3_createState(), XXH3_freeState);
  if (XXH3_64bits_reset(xxh3_.get()) != XXH_OK) {
    throw std::bad_alloc();
  }
}

void Hasher::update(ByteSpan bytes) {
  if (xxh3_) {
    XXH3_64bits_update(xxh3_.get(), bytes.data(), bytes.size());
  } else {
    check_sha256(EVP_DigestUpdate(sha256_.get(), bytes.data(), bytes.size()));
  }
}

std::string Hasher::finish() {
  if (xxh3_) {
    return fmt::format("xxh3:{:016x}", XXH3_64bits_digest(xxh3_.get()));
  }
  std::array<unsigned char, 32> hash{};
  check_sha256(EVP_DigestFinal_ex(sha256_.get(), hash.data(), nullptr));
  return fmt::format("sha256:{:02x}", fmt::join(hash, ""));
}

}  // namespace zt
