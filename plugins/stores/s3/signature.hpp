// AWS Signature Version 4. libcurl has a signer, but that of 7.88 does not even sort a query.
#pragma once

#include <ctime>

#include "common/web/exchange.hpp"

namespace zt::s3 {

struct Credentials {
  std::string key_id;  // empty for anonymous access
  std::string secret;
  std::string session_token;

  bool operator==(const Credentials&) const = default;
};

// A request in the form that is signed.
struct Canonical {
  std::string_view method;
  std::string_view path;   // escaped
  std::string_view query;  // escaped and sorted, without '?'
  std::string_view payload_hash;
};

std::string sha256_hex(sdk::Bytes bytes);
// For Content-MD5. Empty where OpenSSL is configured without MD5.
std::string md5_base64(sdk::Bytes bytes);

// Signs all of `headers`, which must have "host", and adds those that carry the signature.
void sign(web::Headers& headers, const Canonical& request, const Credentials& credentials,
          std::string_view region, std::time_t now);

}  // namespace zt::s3
