#include "common/web/url.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <strings.h>

#include <charconv>
#include <memory>

namespace zt::web {
namespace {

std::string part_of(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, part, &text, flags);
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text != nullptr ? text : "";
}

bool is_unreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("-._~").find(c) != std::string_view::npos;
}

}  // namespace

std::optional<Url> Url::parse(const std::string& reference, const std::string& base) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const auto set = [&](const std::string& text) {
    return curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  };
  if (!parsed || (!base.empty() && !set(base)) || !set(reference)) {
    return std::nullopt;
  }
  const std::string port = part_of(parsed.get(), CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  Url url{.whole = part_of(parsed.get(), CURLUPART_URL),
          .scheme = part_of(parsed.get(), CURLUPART_SCHEME),
          .host = part_of(parsed.get(), CURLUPART_HOST),
          .authority = part_of(parsed.get(), CURLUPART_HOST) + (port.empty() ? "" : ":" + port),
          .path = part_of(parsed.get(), CURLUPART_PATH)};
  return url.scheme == "http" || url.scheme == "https" ? std::optional(url) : std::nullopt;
}

bool Url::is_loopback() const {
  in_addr address{};
  return strcasecmp(host.c_str(), "localhost") == 0 || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 &&
          ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

std::string escape(std::string_view text, std::string_view kept) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string escaped;
  for (const char c : text) {
    if (is_unreserved(c) || kept.find(c) != std::string_view::npos) {
      escaped += c;
    } else {
      const auto byte = static_cast<unsigned char>(c);
      escaped += {'%', digits[byte / 16], digits[byte % 16]};
    }
  }
  return escaped;
}

std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped = text.size() >= 3 && text[0] == '%' &&
                         std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
    plain += escaped ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return plain;
}

}  // namespace zt::web
