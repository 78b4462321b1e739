// http:// and https://, for reading.
#include "zt/sdk/plugin.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "common/web/client.hpp"
#include "common/web/ranged_object.hpp"
#include "common/web/url.hpp"

namespace zt::http {
namespace {

using web::Request;
using web::Response;
using web::Url;

constexpr int most_redirects = 10;
constexpr std::array redirect_statuses = {301L, 302L, 303L, 307L, 308L};
constexpr std::array<std::string_view, 5> compressions = {"gzip", "x-gzip", "deflate", "br",
                                                          "zstd"};

Url parse_url(std::string_view text) {
  if (auto url = Url::parse(std::string(text))) {
    return std::move(*url);
  }
  sdk::fail(ZT_ERROR_INVALID_INPUT, "it is no valid URL");
}

bool is_hub(const Url& url) { return url.scheme == "https" && url.authority == "huggingface.co"; }

bool is_denial(const Response& response) {
  return response.status == 401 || response.status == 403;
}

Url redirect_target(const Url& from, const Response& response) {
  // Servers send spaces and accents unescaped.
  const std::string location = web::escape(response.header("location"), "!#$%&'()*+,/:;=?@[]");
  auto target = location.empty() ? std::nullopt : Url::parse(location, from.whole);
  if (!target) {
    sdk::fail(ZT_ERROR_IO, "the server redirects to something that is no http or https URL");
  }
  if (from.scheme == "https" && target->scheme != "https") {
    sdk::fail(ZT_ERROR_IO, "the server redirects from https to plain http, which is not followed");
  }
  return std::move(*target);
}

// It was asked not to. Ranges would then count in the compressed bytes.
void expect_uncompressed(const Response& response) {
  const std::string coding = response.header("content-encoding");
  if (std::ranges::count(compressions, coding) > 0) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the server sends it compressed with ", coding,
              "; download the file and convert the copy");
  }
}

// Follows redirects itself, to decide who sees the token and to remember where they led.
class HttpRoute final : public web::Route {
 public:
  HttpRoute(const sdk::Job& job, std::string_view url)
      : client_(job),
        named_(parse_url(url)),
        variable_(is_hub(named_) && !web::from_environment({"HF_TOKEN"}).empty() ? "HF_TOKEN"
                                                                                 : "ZT_HTTP_TOKEN"),
        token_(web::from_environment({variable_})),
        resolved_(named_) {}

  Response send(const Request& request) const override {
    bool repeated = false;
    return client_.persist([&] {
      // After a fault the named address may know of a better mirror.
      const Url start = std::exchange(repeated, true) ? named_ : resolved();
      Response response = follow(start, request);
      // A signed address expires, and the named one then gives another.
      const bool refused = response.status / 100 == 4 && !response.passing;
      return refused && start.whole != named_.whole ? follow(named_, request) : response;
    });
  }

  [[noreturn]] void fail(const Response& response) const override {
    if (!is_denial(response) || !response.fault.empty()) {
      web::fail_with(response);
    }
    web::fail_with(response, token_.empty()
                                 ? sdk::concat("if it needs a token, set ",
                                               is_hub(named_) ? "HF_TOKEN" : "ZT_HTTP_TOKEN")
                                 : "check that the token gives access to it");
  }

 private:
  Url resolved() const {
    const std::scoped_lock lock(mutex_);
    return resolved_;
  }

  // Why the token must not go there, or nothing.
  std::string_view reason_to_withhold(const Url& url) const {
    if (!url.same_origin(named_)) {
      return "it does not follow a redirect to another scheme, host or port";
    }
    return url.scheme == "https" || url.is_loopback()
               ? ""
               : "plain http would show it to the network, so use an https URL";
  }

  Response follow(Url url, const Request& request) const {
    for (int redirects = 0; redirects <= most_redirects; ++redirects) {
      Request addressed = request;
      addressed.url = url.whole;
      const std::string_view withheld = reason_to_withhold(url);
      if (!token_.empty() && withheld.empty()) {
        addressed.headers["authorization"] = "Bearer " + token_;
        addressed.direct = url.scheme != "https";  // a proxy would see it
      }
      Response response = client_.send(addressed);
      if (std::ranges::count(redirect_statuses, response.status) > 0) {
        url = redirect_target(url, response);
        continue;
      }
      if (is_denial(response) && !token_.empty() && !withheld.empty()) {
        response.fault = sdk::concat("the token in ", variable_, " was not sent: ", withheld);
      }
      if (response.ok()) {
        expect_uncompressed(response);
        const std::scoped_lock lock(mutex_);
        resolved_ = std::move(url);
      }
      return response;
    }
    sdk::fail(ZT_ERROR_IO, "the server redirects more than ", most_redirects, " times");
  }

  web::Client client_;
  Url named_;
  const char* variable_;  // that has the token
  std::string token_;
  mutable std::mutex mutex_;
  mutable Url resolved_;
};

std::unique_ptr<sdk::Object> open(const sdk::Job& job, std::string_view url,
                                  sdk::MutableBytes head) {
  return web::open_ranged(std::make_unique<HttpRoute>(job, url), head);
}

void describe(sdk::Plugin& plugin) {
  for (const char* scheme : {"http", "https"}) {
    plugin.add(sdk::Store{.scheme = scheme, .options = web::client_options(), .open = open});
  }
}

}  // namespace
}  // namespace zt::http

ZT_PLUGIN("http", ZT_VERSION, zt::http::describe)
