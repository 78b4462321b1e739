// A repository's configuration, which is a FlexBuffer. What is not understood here is kept.
#pragma once

#include <map>

#include "icechunk/format/envelope.hpp"

namespace zt::icechunk {

// The files that virtual chunks lie in, each by its URL and with its zt_file_info.access.
using VirtualFiles = std::map<std::string, sdk::Value>;

class Config {
 public:
  // No bytes give the defaults.
  Config(const sdk::Job& job, const Payload& stored);
  explicit Config(sdk::Value settings) : settings_(std::move(settings)) {}
  Payload encode() const;

  // Chunks up to this size go into the manifest.
  std::uint64_t inline_threshold() const;
  std::uint64_t operations_per_file() const;

  // A relative URL is vcc://CONTAINER/PATH.
  static bool is_relative(std::string_view url);
  std::string absolute_url(std::string_view relative) const;
  // Icechunk's library follows only URLs under a container that is declared here. This declares
  // the folder of `url` unless one covers it, and says whether it did.
  bool declare_container(std::string_view url, const sdk::Value& access = {});
  // How its container says to reach an S3 URL, as zt_file_info.access; else null.
  sdk::Value access_to(std::string_view url) const;

 private:
  // The one with the longest prefix of `url`, or null.
  sdk::Value container_of(std::string_view url) const;

  sdk::Value settings_;
};

}  // namespace zt::icechunk
