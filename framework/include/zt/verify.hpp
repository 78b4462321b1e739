// Checking and identifying a checkpoint of any format.
#pragma once

#include "zt/source.hpp"

namespace zt {

struct VerifyOptions {
  bool deep = false;             // also hash each shard of a .zt root whole
  bool canonical = false;        // also fail unless the source is a .zt file in canonical form
  bool require_digests = false;  // also fail unless every part has a digest that can be checked
};

// Every part counts once.
struct VerifyReport {
  std::uint64_t checked = 0;         // its digest and its data rules hold
  std::uint64_t without_digest = 0;  // it was read, and its data rules hold
  std::uint64_t unchecked = 0;       // it is out of reach, or something about it is unknown
  std::vector<std::string> notes{};  // why, one sentence for each cause
};

// Reads all that can be read, and throws at the first wrong digest or broken data rule.
ZT_API VerifyReport verify(const Source& source, const VerifyOptions& options = {});

// "sha256:HEX": the content digest of the source's canonical .zt, whatever its format. Only parts
// that lack an xxh3 digest are read.
ZT_API std::string content_digest(const Source& source);

}  // namespace zt
