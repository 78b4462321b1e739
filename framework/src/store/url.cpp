#include "store/url.hpp"

#include <uriparser/Uri.h>

#include <locale>
#include <ranges>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace zt {

std::optional<std::string> scheme_of(std::string_view url) {
  const std::size_t end = url.find("://");
  const auto allowed = [](char c) {
    return std::isalnum(c, std::locale::classic()) || c == '+' || c == '-';
  };
  if (end == 0 || end == std::string_view::npos ||
      !std::ranges::all_of(url.substr(0, end), allowed)) {
    return std::nullopt;
  }
  return to_lower(url.substr(0, end));
}

std::string percent_encode(std::string_view path) {
  std::string text;
  for (const auto& segment : path | std::views::split('/')) {
    std::string escaped(3 * segment.size(), '\0');
    escaped.resize(uriEscapeExA(segment.data(), segment.data() + segment.size(), escaped.data(),
                                URI_FALSE, URI_FALSE) -
                   escaped.data());
    text += (segment.data() == path.data() ? "" : "/") + escaped;
  }
  return text;
}

std::string percent_decode(std::string_view text) {
  std::string bytes(text);
  return bytes.erase(uriUnescapeInPlaceA(bytes.data()) - bytes.data());
}

UrlParts split_url(std::string_view url) {
  const auto take = [&](std::size_t count) {
    const std::string_view piece = url.substr(0, count);
    url.remove_prefix(piece.size());
    return piece;
  };
  UrlParts parts;
  parts.scheme = take(url.find("://") + 3);
  parts.user = take(url.substr(0, url.find_first_of("/?#")).rfind('@') + 1);
  parts.host = take(url.find_first_of("/?#"));
  parts.path = take(url.find_first_of("?#"));
  parts.query = url;
  return parts;
}

std::string without_secrets(std::string_view path) {
  if (scheme_of(path).value_or("file") == "file") {
    return std::string(path);
  }
  const UrlParts parts = split_url(path);
  return fmt::format("{}{}{}", parts.scheme, parts.host, parts.path);
}

std::string file_url(std::string_view path) { return "file://" + percent_encode(path); }

std::string file_url_path(std::string_view url) {
  std::string_view rest = url.substr(url.find("://") + 3);
  if (rest.starts_with("localhost/")) {
    rest.remove_prefix(rest.find('/'));
  }
  std::string path = percent_decode(rest);
  if (!rest.starts_with('/') || path.find('\0') != std::string::npos) {
    fail(ErrorKind::InvalidInput, "'{}' is no URL of a local file, such as file:///data/m.zt", url);
  }
  return path;
}

bool is_under(std::string_view url, std::string_view prefix) {
  if (prefix.empty() || !url.starts_with(prefix)) {
    return false;
  }
  std::string path = percent_decode(url) + "/";
  std::ranges::replace_if(path, [](char c) { return c == '\\' || c == '?' || c == '#'; }, '/');
  const std::string_view rest = url.substr(prefix.size());
  return path.find("/../") == std::string::npos &&
         (prefix.ends_with('/') || rest.empty() || rest.starts_with('/'));
}

void require_allowed(std::span<const std::string> prefixes, std::string_view url) {
  const auto allows = [&](const std::string& prefix) { return is_under(url, prefix); };
  if (!scheme_of(url) || std::ranges::none_of(prefixes, allows)) {
    const std::string shown = without_secrets(url);
    fail({"allow_url", shown.substr(0, shown.rfind('/') + 1)}, ErrorKind::Unsupported,
         "it refers to '{}', a place that you must first say you trust", shown);
  }
}

}  // namespace zt
