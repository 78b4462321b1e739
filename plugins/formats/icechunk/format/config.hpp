// A repository's configuration, which is a FlexBuffer. What is not understood here is kept.
#pragma once

#include "icechunk/format/envelope.hpp"

namespace zt::icechunk {

class Config {
 public:
  // No bytes give the defaults.
  Config(const sdk::Job& job, const Payload& stored);
  Payload encode() const;

  // Chunks up to this size go into the manifest.
  std::uint64_t inline_threshold() const;
  std::uint64_t operations_per_file() const;

  // A relative URL is vcc://CONTAINER/PATH.
  static bool is_relative(std::string_view url);
  std::string absolute_url(std::string_view relative) const;
  // Icechunk's library follows only URLs under a container that is declared here. This declares
  // the folder of `url` unless one covers it, and says whether it did.
  bool declare_container(std::string_view url);

 private:
  sdk::Value settings_;
};

}  // namespace zt::icechunk
