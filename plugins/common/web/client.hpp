// Time-outs, retries and errors, as the user's options set them.
#pragma once

#include <atomic>
#include <functional>

#include "common/web/exchange.hpp"
#include "zt/sdk/option.hpp"

namespace zt::web {

// The options that Client reads.
std::vector<sdk::Option> client_options();

// The first of these environment variables that is set and not empty, or else nothing.
std::string from_environment(std::initializer_list<const char*> names);

class Client {
 public:
  explicit Client(const sdk::Job& job, std::string ca_bundle = {});

  const sdk::Job& job() const { return job_; }
  Response send(const Request& request) const { return exchange(job_, transport_, request); }

  // Calls `attempt` until its answer is not a passing fault or the retries are spent, with growing
  // pauses. Gives the last answer. Work that is not `cancellable` outlasts a cancellation by a few
  // quick attempts.
  Response persist(const std::function<Response()>& attempt, bool cancellable = true) const;

 private:
  void pause(const Response& failed, std::int64_t failures) const;

  sdk::Job job_;
  Transport transport_;
  std::int64_t retries_;
  std::unique_ptr<std::atomic<std::uint64_t>> successes_ =
      std::make_unique<std::atomic<std::uint64_t>>(0);
};

// Throws the error for an answer that is no success. `advice` ends the message.
[[noreturn]] void fail_with(const Response& response, std::string_view advice = {});

}  // namespace zt::web
