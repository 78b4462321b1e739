// One HTTP request and its answer, through libcurl. Nothing here repeats or follows anything.
#pragma once

#include <chrono>

#include "common/web/response.hpp"
#include "zt/sdk/job.hpp"

namespace zt::web {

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
  bool direct = false;  // goes around any proxy that the environment names
  double patience = 1;  // multiplies the time-out
};

struct Transport {
  Seconds timeout{};        // to connect, and for each KiB after that
  std::string ca_bundle{};  // empty for the system's certificates
};

// Throws only for a cancellation, or for a header that cannot be sent.
Response exchange(const sdk::Job& job, const Transport& transport, const Request& request);

}  // namespace zt::web
