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

class Xxh3Hasher final : public Hasher {
 public:
  Xxh3Hasher() {
    if (!state_) {
      throw std::bad_alloc();
    }
    pick_xxh3_kernels();
    XXH3_64bits_reset(state_.get());
  }
  void update(ByteSpan bytes) override {
    XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
  }
  std::string finish() override {
    return fmt::format("xxh3:{:016x}", XXH3_64bits_digest(state_.get()));
  }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

class Sha256Hasher final : public Hasher {
 public:
  Sha256Hasher() { check(state_ ? EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr) : 0); }
  void update(ByteSpan bytes) override {
    check(EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()));
  }
  std::string finish() override {
    std::array<unsigned char, 32> hash{};
    check(EVP_DigestFinal_ex(state_.get(), hash.data(), nullptr));
    return fmt::format("sha256:{:02x}", fmt::join(hash, ""));
  }

 private:
  static void check(int status) {
    if (status != 1) {
      fail(ErrorKind::Unsupported, "OpenSSL cannot compute SHA-256");
    }
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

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
  const auto hasher = Hasher::make(algorithm);
  hasher->update(bytes);
  return hasher->finish();
}

std::unique_ptr<Hasher> Hasher::make(DigestAlgorithm algorithm) {
  if (algorithm == DigestAlgorithm::Xxh3) {
    return std::make_unique<Xxh3Hasher>();
  }
  return std::make_unique<Sha256Hasher>();
}

}  // namespace zt
