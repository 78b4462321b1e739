// URLs, as libcurl reads them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace zt::web {

struct Url {
  std::string whole;
  std::string scheme;
  std::string host;       // an IPv6 address has its brackets
  std::string authority;  // the host, with the port unless that is the usual one
  std::string path;

  // `reference` may be relative to `base`. Nothing unless the result is an http or https URL.
  static std::optional<Url> parse(const std::string& reference, const std::string& base = {});
  // Judged without a DNS look-up: `localhost`, an address in 127.0.0.0/8, or [::1].
  bool is_loopback() const;
  bool same_origin(const Url& other) const {
    return scheme == other.scheme && authority == other.authority;
  }
};

// Escapes all but letters, digits, "-._~" and the characters of `kept`.
std::string escape(std::string_view text, std::string_view kept = {});
std::string unescape(std::string_view text);

}  // namespace zt::web
