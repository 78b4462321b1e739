#include "common/web/client.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <random>
#include <thread>
#include <utility>

#include "zt/sdk/host.hpp"

namespace zt::web {
namespace {

constexpr Seconds first_pause{0.25};
constexpr Seconds longest_pause{10};
constexpr Seconds longest_asked_pause{60};
constexpr Seconds cancellation_poll{0.02};
constexpr int most_after_cancellation = 2;

// Retry-After is a count of seconds or a date.
Seconds retry_after(const Response& response) {
  const std::string text = response.header("retry-after");
  const auto seconds = parse_number(text);
  return Seconds(seconds ? static_cast<double>(*seconds)
                         : static_cast<double>(parse_date(text) - std::time(nullptr)));
}

}  // namespace

std::vector<sdk::Option> client_options() {
  return {
      {"timeout", ZT_OPTION_FLOAT, "20", "seconds without progress after which a request fails"},
      {"retries", ZT_OPTION_INTEGER, "5", "how often a request is repeated after a passing fault"}};
}

std::string from_environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') {
      return value;
    }
  }
  return {};
}

Client::Client(const sdk::Job& job, std::string ca_bundle)
    : job_(job),
      transport_{Seconds(job.option("timeout").as_double()),
                 ca_bundle.empty() ? from_environment({"CURL_CA_BUNDLE", "SSL_CERT_FILE"})
                                   : std::move(ca_bundle)},
      retries_(job.option("retries").as_signed()) {
  if (std::isnan(transport_.timeout.count()) || transport_.timeout.count() <= 0 || retries_ < 0) {
    sdk::misuse("a store's timeout must be above 0, and its retries 0 or more");
  }
}

Response Client::persist(const std::function<Response()>& attempt, bool cancellable) const {
  std::int64_t failures = 0;
  int after_cancellation = 0;
  std::uint64_t successes = *successes_;
  for (int attempts = 1;; ++attempts) {
    Response response = attempt();
    response.attempts = attempts;
    *successes_ += response.ok() ? 1 : 0;
    // A server that takes few requests at once is not failing while it serves our others.
    const std::uint64_t before = std::exchange(successes, *successes_);
    const bool crowded = (response.status == 429 || response.status == 503) && successes > before;
    failures = crowded ? 1 : failures + 1;
    if (!response.passing || failures > retries_) {
      return response;
    }
    try {
      pause(response, failures);
    } catch (const sdk::Error&) {
      if (cancellable) {
        throw;
      }
      if (++after_cancellation > most_after_cancellation) {
        return response;
      }
      std::this_thread::sleep_for(first_pause);
    }
  }
}

// The pause is partly random, so that requests that failed together do not return together.
void Client::pause(const Response& failed, std::int64_t failures) const {
  std::random_device entropy;
  const Seconds ours = std::min(first_pause * std::exp2(failures - 1), longest_pause) *
                       std::uniform_real_distribution(0.5, 1.0)(entropy);
  const auto end = std::chrono::steady_clock::now() +
                   std::max(ours, std::min(retry_after(failed), longest_asked_pause));
  while (std::chrono::steady_clock::now() < end) {
    job_.check_cancelled();
    std::this_thread::sleep_for(cancellation_poll);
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
