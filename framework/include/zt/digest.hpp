// The digests of the .zt specification, which are spelled "ALGORITHM:HEX".
#pragma once

#include <cstdint>

namespace zt {

// XXH3 finds corruption at the speed of memory. SHA-256 also resists forgery.
enum class DigestAlgorithm : std::uint8_t { Xxh3, Sha256 };

}  // namespace zt
