// One HTTP request and its answer, through libcurl. Nothing here repeats or follows anything.
#pragma once

#include <chrono>
#include <map>

#include "zt/sdk/job.hpp"

namespace zt::web {

using Headers = std::map<std::string, std::string, std::less<>>;  // names are in lower case
using Seconds = std::chrono::duration<double>;

struct Request {
  std::string method = "GET";
  std::string url{};
  Headers headers{};
  sdk::Bytes body{};
  sdk::MutableBytes into{};  // if not empty, takes the body of a success
  // It must not arrive twice. libcurl repeats a request by itself if a kept connection fails.
  bool at_most_once = false;
  bool cancellable = true;
  double patience = 1;  // multiplies the time-out
};

struct Response {
  long status = 0;  // 0 if no whole answer came
  Headers headers{};
  std::string body{};
  std::size_t received = 0;  // bytes in Request::into
  bool overflowed = false;   // the body was longer than its room, and was cut
  std::string fault{};       // what went wrong, where the status does not say it
  bool passing = false;      // another try may fare better
  bool sent = true;          // false if the server cannot have seen the request
  int attempts = 1;

  bool ok() const { return status >= 200 && status < 300 && fault.empty(); }
  // Empty if there is none.
  std::string header(std::string_view name) const;
};

struct Transport {
  Seconds timeout{};        // to connect, and for each KiB after that
  std::string ca_bundle{};  // empty for the system's certificates
};

// Throws only for a cancellation, or for a header that cannot be sent.
Response exchange(const sdk::Job& job, const Transport& transport, const Request& request);

// An HTTP date in seconds since 1970, or 0.
std::int64_t parse_date(const std::string& text);

}  // namespace zt::web
