// One HTTP request and its answer, through libcurl. Nothing here repeats or follows anything.
#pragma once

#include <functional>

#include "common/backoff.hpp"
#include "common/web/response.hpp"
#include "zt/sdk/job.hpp"

namespace zt::web {

using common::Clock;
using common::Seconds;

struct Request {
  std::string method = "GET";
  std::string url{};
  Headers headers{};
  sdk::Bytes body{};
  // If set, it gets the body of a success as that arrives, with the answer so far. False drops the
  // rest. The time that it takes is no stall.
  std::function<bool(const Response&, sdk::Bytes)> take{};
  bool resumes = false;  // once `take` has got bytes, the caller asks for the rest by itself
  // It must not arrive twice. libcurl repeats a request by itself if a kept connection fails.
  bool at_most_once = false;
  bool cancellable = true;
  bool direct = false;  // goes around any proxy that the environment names
  double patience = 1;  // multiplies the time-out
};

struct Transport {
  Seconds timeout{};        // to connect, and for each KiB after that
  std::string ca_bundle{};  // empty for the system's certificates
};

// Throws only for a cancellation, for a header that cannot be sent, or from `take`.
Response exchange(const sdk::Job& job, const Transport& transport, const Request& request);

}  // namespace zt::web
