// What the plugin's layers need of a host, for calling them directly.
#pragma once

#include "bridge/services.hpp"
#include "support/testing.hpp"
#include "zt/sdk/job.hpp"

namespace zt::icechunk::test {

class Host {
 public:
  Host() { sdk::detail::host_table = bridge::host_services(); }

  zt_job* raw() { return &job_; }
  sdk::Job job() const { return sdk::Job(&job_); }
  Limits& limits() { return job_.context.limits; }
  sdk::Value json(std::string_view text) const { return job().parse_json(text); }

 private:
  zt_job job_;
};

// The error that `body` throws. The test fails if there is none.
inline sdk::Error refusal(const std::function<void()>& body) {
  try {
    body();
  } catch (const sdk::Error& error) {
    return error;
  }
  FAIL_CHECK("nothing was refused");
  return {0, ""};
}

// Whether `body` refuses its input as it should: with an error about the input.
inline bool is_refused(const std::function<void()>& body) {
  try {
    body();
    return false;
  } catch (const sdk::Error& error) {
    CHECK(error.kind != ZT_ERROR_PLUGIN);
    return true;
  }
}

}  // namespace zt::icechunk::test
