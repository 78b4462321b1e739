#include "common/web/response.hpp"

#include <absl/strings/str_split.h>

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <ctime>

namespace zt::web {

std::string Response::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

ContentRange Response::content_range() const {
  const std::string text = header("content-range");
  const std::size_t dash = text.find('-');
  const std::size_t slash = text.find('/');
  if (!text.starts_with("bytes ") || slash == std::string::npos) {
    return {};
  }
  const auto between = [&](std::size_t before, std::size_t after) {
    return parse_number(std::string_view(text).substr(0, after).substr(before + 1));
  };
  const std::uint64_t length = between(slash, text.size()).value_or(0);
  if (dash < slash) {
    const std::uint64_t limit = text.ends_with("/*") ? UINT64_MAX : length;
    const std::uint64_t first = between(text.find(' '), dash).value_or(limit);
    const std::uint64_t last = between(dash, slash).value_or(limit);
    if (first <= last && last < limit) {
      return {first, last + 1, length};
    }
  }
  return {.length = length};
}

// RateLimit: "NAME";r=REQUESTS_LEFT;t=SECONDS, perhaps for several limits.
std::optional<std::uint64_t> Response::rate_limit_reset() const {
  std::optional<std::uint64_t> longest;
  const std::vector<std::string> limits = absl::StrSplit(header("ratelimit"), ',');
  for (const std::string& limit : limits) {
    std::map<std::string, std::optional<std::uint64_t>> fields;
    for (const auto field : absl::StrSplit(limit, absl::ByAnyChar("; "))) {
      const std::pair<std::string, std::string> parts = absl::StrSplit(field, '=');
      fields[parts.first] = parse_number(parts.second);
    }
    longest = fields["r"] == 0U ? std::max(longest, fields["t"]) : longest;
  }
  return longest;
}

// It is a count of seconds or a date.
std::uint64_t Response::retry_after() const {
  const std::string text = header("retry-after");
  return parse_number(text).value_or(
      std::max<std::int64_t>(0, parse_date(text) - std::time(nullptr)));
}

std::optional<std::uint64_t> parse_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

std::int64_t parse_date(const std::string& text) {
  return std::max<std::int64_t>(0, curl_getdate(text.c_str(), nullptr));
}

}  // namespace zt::web
