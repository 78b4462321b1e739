// The little that the host needs to know of URLs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace zt {

// "s3" for "s3://bucket/key", in lower case; nothing for a plain path.
std::optional<std::string> scheme_of(std::string_view url);

// Leaves '/' and what needs no escape.
std::string percent_encode(std::string_view path);
std::string percent_decode(std::string_view text);

// The pieces of a URL, which point into it.
struct UrlParts {
  std::string_view scheme;  // with "://"
  std::string_view user;    // with '@'
  std::string_view host;
  std::string_view path;
  std::string_view query;  // all from the first '?' or '#'
};
// `url` has a scheme.
UrlParts split_url(std::string_view url);
// A path or URL as messages show it: without a user or a query, which may hold secrets.
std::string without_secrets(std::string_view path);

// `path` is absolute.
std::string file_url(std::string_view path);
// The path that a file:// URL names. InvalidInput if it has a host other than localhost.
std::string file_url_path(std::string_view url);

// Whether `url` is `prefix` or lies under it. A prefix ends at a segment's edge, so that
// "s3://data" does not cover "s3://database", and nothing with a ".." segment is under anything.
bool is_under(std::string_view url, std::string_view prefix);
// For a URL that a checkpoint names: refuses it unless it is under one of `prefixes`.
void require_allowed(std::span<const std::string> prefixes, std::string_view url);

}  // namespace zt
