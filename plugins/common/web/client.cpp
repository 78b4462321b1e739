#include "common/web/client.hpp"

#include <map>
#include <utility>

#include "common/web/fork.hpp"
#include "common/web/url.hpp"
#include "zt/sdk/host.hpp"

namespace zt::web {
namespace {

using common::Backoff;

constexpr std::uint64_t longest_asked_wait = 300;  // seconds
constexpr std::uint64_t longest_silent_wait = 4;
constexpr int most_after_cancellation = 2;

// What all requests of the process know of the hosts that have answered.
class Hosts {
 public:
  static Hosts& shared() {
    static Hosts hosts;
    return hosts;
  }

  // Nothing if it has never answered.
  std::optional<Clock::time_point> closed_until(const std::string& host) {
    const std::scoped_lock lock(state_mutex());
    const auto found = closed_until_.find(host);
    return found != closed_until_.end() ? std::optional(found->second) : std::nullopt;
  }
  // True if that begins a wait.
  bool note_answer(const std::string& host, std::uint64_t seconds_closed) {
    const std::scoped_lock lock(state_mutex());
    Clock::time_point& end = closed_until_[host];
    const bool was_open = end <= Clock::now();
    end = std::max(end, common::after(Seconds(seconds_closed)));
    return was_open && seconds_closed > 0;
  }

 private:
  std::map<std::string, Clock::time_point> closed_until_;
};

void wait_for_host(const sdk::Job& job, const std::string& host, bool cancellable) {
  try {
    for (auto end = Hosts::shared().closed_until(host); end > Clock::now();
         end = Hosts::shared().closed_until(host)) {
      common::sleep_until(job, end.value_or(Clock::now()));
    }
  } catch (const sdk::Error&) {
    if (cancellable) {
      throw;
    }
  }
}

void obey_asked_wait(const sdk::Job& job, const std::string& host, Response& response) {
  const std::optional<std::uint64_t> reset = response.rate_limit_reset();
  const std::uint64_t asked =
      std::max(reset.value_or(0), response.passing ? response.retry_after() : 0);
  if (asked > longest_asked_wait && response.passing) {
    response.passing = false;
    response.fault = sdk::concat("it takes no request for the next ", asked, " seconds");
  }
  // A limit's seconds are rounded.
  const std::uint64_t wait = asked > longest_asked_wait ? 0 : asked + (reset ? 1 : 0);
  if (Hosts::shared().note_answer(host, wait) && (reset || wait > longest_silent_wait)) {
    job.warn(host, reset ? " takes no more requests, since its rate limit is spent" : " is busy",
             "; the next one waits for ", wait, " seconds");
  }
}

}  // namespace

std::vector<sdk::Option> client_options() {
  return {
      {"timeout", ZT_OPTION_FLOAT, "20", "seconds without progress after which a request fails"},
      {"retries", ZT_OPTION_INTEGER, nullptr,
       "how often a request is repeated after a passing fault; else 5 times, and for 35 "
       "seconds once the server has answered"}};
}

Client::Client(const sdk::Job& job, std::string ca_bundle)
    : job_(job),
      transport_{Seconds(job.option("timeout").as_double()),
                 ca_bundle.empty() ? from_environment({"CURL_CA_BUNDLE", "SSL_CERT_FILE"})
                                   : std::move(ca_bundle)} {
  if (const sdk::Value retries = job.option("retries"); !retries.is_null()) {
    retries_ = retries.as_signed();
  }
  if (std::isnan(transport_.timeout.count()) || transport_.timeout.count() <= 0 ||
      retries_.value_or(0) < 0) {
    sdk::misuse("a store's timeout must be above 0, and its retries 0 or more");
  }
}

Response Client::send(const Request& request) const {
  const std::string host = Url::parse(request.url).value_or(Url()).authority;
  wait_for_host(job_, host, request.cancellable);
  Response response = exchange(job_, transport_, request);
  if (response.status != 0) {
    ++counts_->answers;
    obey_asked_wait(job_, host, response);
  }
  response.server_exists = counts_->answers > 0 || Hosts::shared().closed_until(host);
  return response;
}

bool Client::may_retry(const Backoff& backoff, const Response& response) const {
  return !retries_ && response.server_exists
             ? backoff.has_patience()
             : backoff.failures() <= retries_.value_or(Backoff::least_retries);
}

Response Client::persist(const std::function<Response()>& attempt, bool cancellable) const {
  Backoff backoff;
  int after_cancellation = 0;
  std::uint64_t successes = counts_->successes;
  for (int attempts = 1;; ++attempts) {
    Response response = attempt();
    response.attempts = attempts;
    counts_->successes += response.ok() ? 1 : 0;
    // A server that takes few requests at once is not failing while it serves our others.
    const std::uint64_t before = std::exchange(successes, counts_->successes);
    if ((response.status == 429 || response.status == 503) && successes > before) {
      backoff = {};
    }
    backoff.count_failure();
    if (!response.passing || !may_retry(backoff, response)) {
      return response;
    }
    try {
      backoff.pause(job_);
    } catch (const sdk::Error&) {
      if (cancellable) {
        throw;
      }
      if (++after_cancellation > most_after_cancellation) {
        return response;
      }
      std::this_thread::sleep_for(Backoff::first_pause);
    }
  }
}

void fail_with(const Response& response, std::string_view advice) {
  const bool missing = response.status == 404 || response.status == 410;
  std::string cause = response.status == 0 ? "the request failed"
                      : missing ? sdk::concat("there is no such file: HTTP ", response.status)
                                : sdk::concat("the server answered HTTP ", response.status);
  if (!response.fault.empty()) {
    cause += sdk::concat(" (", response.fault, ")");
  }
  if (response.attempts > 1) {
    cause += sdk::concat(", after ", response.attempts, " attempts");
  }
  if (advice.empty() && response.passing) {
    advice = "try again later, or raise the store's retries or timeout option";
  }
  sdk::fail(missing ? ZT_ERROR_NOT_FOUND : ZT_ERROR_IO, cause, advice.empty() ? "" : "; ", advice);
}

}  // namespace zt::web
