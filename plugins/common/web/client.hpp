// Time-outs, retries and errors, as the user's options set them.
#pragma once

#include <atomic>
#include <functional>

#include "common/web/environment.hpp"
#include "common/web/exchange.hpp"
#include "zt/sdk/option.hpp"

namespace zt::web {

// The options that Client reads.
std::vector<sdk::Option> client_options();

class Client {
 public:
  explicit Client(const sdk::Job& job, std::string ca_bundle = {});

  const sdk::Job& job() const { return job_; }
  // First waits, if the host has told any request of this process to.
  Response send(const Request& request) const;

  // Calls `attempt` until its answer is not a passing fault or the retries are spent, with growing
  // pauses. Gives the last answer. Work that is not `cancellable` outlasts a cancellation by a few
  // quick attempts.
  Response persist(const std::function<Response()>& attempt, bool cancellable = true) const;

 private:
  struct Counts {
    std::atomic<std::uint64_t> answers = 0;
    std::atomic<std::uint64_t> successes = 0;
  };

  bool may_retry(const common::Backoff& backoff, const Response& response) const;

  sdk::Job job_;
  Transport transport_;
  std::optional<std::int64_t> retries_;
  std::unique_ptr<Counts> counts_ = std::make_unique<Counts>();
};

// Throws the error for an answer that is no success. `advice` ends the message.
[[noreturn]] void fail_with(const Response& response, std::string_view advice = {});

}  // namespace zt::web
