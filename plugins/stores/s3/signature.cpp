#include "s3/signature.hpp"

#include <absl/strings/escaping.h>

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>

namespace zt::s3 {
namespace {

constexpr std::string_view algorithm = "AWS4-HMAC-SHA256";
using Digest = std::array<unsigned char, 32>;

std::string hex(const Digest& digest) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

void require_digest(bool computed) {
  if (!computed) {
    sdk::fail(ZT_ERROR_IO, "OpenSSL cannot compute SHA-256");
  }
}

Digest hmac(sdk::Bytes key, std::string_view text) {
  Digest digest{};
  require_digest(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                      reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                      digest.data(), nullptr) != nullptr);
  return digest;
}

std::string timestamp(std::time_t now) {
  std::tm fields{};
  std::array<char, sizeof "20130524T000000Z"> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &fields))};
}

}  // namespace

std::string sha256_hex(sdk::Bytes bytes) {
  Digest digest{};
  require_digest(
      EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1);
  return hex(digest);
}

std::string md5_base64(sdk::Bytes bytes) {
  Digest digest{};
  unsigned length = 0;
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), &length, EVP_md5(), nullptr) != 1) {
    return {};
  }
  return absl::Base64Escape({reinterpret_cast<const char*>(digest.data()), length});
}

void sign(web::Headers& headers, const Canonical& request, const Credentials& credentials,
          std::string_view region, std::time_t now) {
  const std::string time = timestamp(now);
  const std::string day = time.substr(0, time.find('T'));
  headers["x-amz-date"] = time;
  headers["x-amz-content-sha256"] = request.payload_hash;
  if (!credentials.session_token.empty()) {
    headers["x-amz-security-token"] = credentials.session_token;
  }

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines += sdk::concat(name, ":", value, "\n");
    names += sdk::concat(names.empty() ? "" : ";", name);
  }
  const std::string canonical = sdk::concat(request.method, "\n", request.path, "\n", request.query,
                                            "\n", lines, "\n", names, "\n", request.payload_hash);
  const std::string scope = sdk::concat(day, "/", region, "/s3/aws4_request");
  const std::string statement =
      sdk::concat(algorithm, "\n", time, "\n", scope, "\n", sha256_hex(sdk::as_bytes(canonical)));

  Digest digest = hmac(sdk::as_bytes("AWS4" + credentials.secret), day);
  for (const auto step : std::array<std::string_view, 4>{region, "s3", "aws4_request", statement}) {
    digest = hmac(std::as_bytes(std::span(digest)), step);
  }
  headers["authorization"] = sdk::concat(algorithm, " Credential=", credentials.key_id, "/", scope,
                                         ",SignedHeaders=", names, ",Signature=", hex(digest));
}

}  // namespace zt::s3
