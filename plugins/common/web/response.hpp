// An HTTP answer, and what its headers say.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace zt::web {

using Headers = std::map<std::string, std::string, std::less<>>;  // names are in lower case

// "Content-Range: bytes FIRST-LAST/LENGTH". What is absent or makes no sense is 0, and so is a
// LENGTH of "*".
struct ContentRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t length = 0;  // of the file
};

struct Response {
  long status = 0;  // 0 if no whole answer came
  Headers headers{};
  std::string body{};
  std::size_t received = 0;    // bytes that Request::take got
  bool overflowed = false;     // the body was longer than wanted, and was cut
  std::string fault{};         // what went wrong, where the status does not say it
  bool passing = false;        // another try may fare better
  bool sent = true;            // false if the server cannot have seen the request
  bool server_exists = false;  // it has answered before
  int attempts = 1;

  bool ok() const { return status >= 200 && status < 300 && fault.empty(); }
  // Empty if there is none.
  std::string header(std::string_view name) const;
  ContentRange content_range() const;
  // The seconds until a spent RateLimit is renewed. Nothing while requests are left.
  std::optional<std::uint64_t> rate_limit_reset() const;
  // In seconds; 0 without the header.
  std::uint64_t retry_after() const;
};

// All of `text` as a decimal number.
std::optional<std::uint64_t> parse_number(std::string_view text);

// An HTTP date in seconds since 1970, or 0.
std::int64_t parse_date(const std::string& text);

}  // namespace zt::web
