#include "common/web/url.hpp"

#include <absl/strings/match.h>

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <memory>

namespace zt::web {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string part_of(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, part, &text, flags);
  const CurlText owner(text, curl_free);
  return text != nullptr ? text : "";
}

CurlText allocated(char* text) {
  if (text == nullptr) {
    throw std::bad_alloc();
  }
  return {text, curl_free};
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
  return absl::EqualsIgnoreCase(host, "localhost") || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 &&
          ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

std::string escape(std::string_view text, std::string_view kept) {
  std::string escaped;
  while (!text.empty()) {
    const std::size_t run = std::min(text.find_first_of(kept), text.size());
    if (run == 0) {
      escaped += text.front();
    } else {
      escaped += allocated(curl_easy_escape(nullptr, text.data(), static_cast<int>(run))).get();
    }
    text.remove_prefix(std::max<std::size_t>(run, 1));
  }
  return escaped;
}

std::string unescape(std::string_view text) {
  if (text.empty()) {
    return {};  // libcurl takes a length of 0 for a C string
  }
  int length = 0;
  const CurlText plain =
      allocated(curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &length));
  return {plain.get(), static_cast<std::size_t>(length)};
}

}  // namespace zt::web
