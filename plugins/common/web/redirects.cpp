#include "common/web/redirects.hpp"

#include <algorithm>
#include <array>

#include "common/web/hub.hpp"

namespace zt::web {
namespace {

constexpr int most_redirects = 10;
constexpr int attempts_for_a_mirror = 2;
// A renewal may give what another thread got earlier, so its address too can have expired.
constexpr int most_renewals = 2;
constexpr std::array redirect_statuses = {301L, 302L, 303L, 307L, 308L};
constexpr std::array<std::string_view, 5> compressions = {"gzip", "x-gzip", "deflate", "br",
                                                          "zstd"};

bool is_redirect(const Response& response) {
  return std::ranges::count(redirect_statuses, response.status) > 0;
}

bool is_denial(const Response& response) {
  return response.status == 401 || response.status == 403;
}

// As for a signed address that has expired, or that was signed for another range.
bool is_refusal(const Response& response) {
  return response.status / 100 == 4 && response.status != 416 && response.status != 429 &&
         !response.passing;
}

// It was asked not to. Ranges would then count in the compressed bytes.
void expect_uncompressed(const Response& response) {
  const std::string coding = response.header("content-encoding");
  if (std::ranges::count(compressions, coding) > 0) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the server sends it compressed with ", coding,
              "; download the file and convert the copy");
  }
}

Request refusing_compression(const Request& request) {
  Request result = request;
  if (request.take) {
    result.take = [&request](const Response& response, sdk::Bytes bytes) {
      if (response.received == 0) {
        expect_uncompressed(response);
      }
      return request.take(response, bytes);
    };
  }
  return result;
}

}  // namespace

Url link_target(const Url& from, std::string_view link) {
  // Servers send spaces and accents unescaped.
  const std::string location = escape(link, "!#$%&'()*+,/:;=?@[]");
  auto target = location.empty() ? std::nullopt : Url::parse(location, from.whole);
  if (!target) {
    sdk::fail(ZT_ERROR_IO, "the server redirects to something that is no http or https URL");
  }
  if (from.scheme == "https" && target->scheme != "https") {
    sdk::fail(ZT_ERROR_IO, "the server redirects from https to plain http, which is not followed");
  }
  return std::move(*target);
}

Site::Site(const sdk::Job& job, Url origin, bool is_hub, Token token)
    : client_(job), origin_(std::move(origin)), is_hub_(is_hub), token_(std::move(token)) {}

bool Site::has(const Url& url) const {
  return url.same_origin(origin_) || (is_public_hub(origin_) && is_public_hub(url));
}

// Why the token must not go there, or nothing.
std::string_view Site::reason_to_withhold(const Url& url) const {
  if (!has(url)) {
    return "it does not follow a redirect to another scheme, host or port";
  }
  return url.scheme == "https" || url.is_loopback()
             ? ""
             : "plain http would show it to the network, so use an https URL";
}

Response Site::follow(Url& url, const Request& request, Reach reach) const {
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    Request addressed = request;
    addressed.url = url.whole;
    const std::string_view withheld = reason_to_withhold(url);
    if (!token_.value.empty() && withheld.empty()) {
      addressed.headers["authorization"] = "Bearer " + token_.value;
      addressed.direct = url.scheme != "https";  // a proxy would see it
    }
    Response response = client_.send(addressed);
    if (is_denial(response) && is_hub_ && !has(url)) {
      response.fault = "the address that the Hub gave for it is refused";
    } else if (is_denial(response) && !token_.value.empty() && !withheld.empty()) {
      response.fault = sdk::concat("the token in ", token_.source, " was not sent: ", withheld);
    }
    if (!is_redirect(response)) {
      return response;
    }
    url = link_target(url, response.header("location"));
    if (reach == Reach::ThisSite && (!has(url) || response.headers.contains(commit_header))) {
      return response;
    }
  }
  sdk::fail(ZT_ERROR_IO, "the server redirects more than ", most_redirects, " times");
}

void Site::fail(const Response& response) const {
  if (is_hub_ && !response.passing && response.fault.empty()) {
    fail_at_hub(response, token_);
  }
  if (!is_denial(response) || !response.fault.empty()) {
    fail_with(response);
  }
  fail_with(response, token_.value.empty() ? "if it needs a token, set ZT_HTTP_TOKEN"
                                           : "check that the token gives access to it");
}

RedirectedRoute::RedirectedRoute(Site site, Url named, bool expects_redirect)
    : site_(std::move(site)), named_(std::move(named)) {
  address_.url = expects_redirect ? std::nullopt : std::optional(named_);
}

Response RedirectedRoute::send(const Request& request) const {
  const Request checked = refusing_compression(request);
  const Address first = current();
  int attempts = 0;
  return site_.client().persist([&] {
    Address address = current();
    // After faults the named URL may know of a better mirror.
    const bool moves_on = attempts++ == attempts_for_a_mirror;
    if (!address.url) {
      address = renew(address);
    } else if (moves_on && address.url->whole != named_.whole) {
      address = renew(first);
    }
    return address.url ? send_or_renew(address, checked) : address.failure.value_or(Response());
  });
}

Response RedirectedRoute::send_or_renew(Address address, const Request& request) const {
  if (!resolves_each_range_) {
    Response response = send_to(address, request);
    if (!is_refusal(response) || address.url.value_or(named_).whole == named_.whole) {
      return response;
    }
    for (int renewals = 0; renewals < most_renewals && is_refusal(response); ++renewals) {
      address = renew(address);
      response = address.failure ? *address.failure : send_to(address, request);
    }
    if (!is_refusal(response) || site_.is_hub()) {
      return response;
    }
    resolves_each_range_ = true;
  }
  Url url = named_;
  return site_.follow(url, request);
}

Response RedirectedRoute::send_to(const Address& address, const Request& request) const {
  Url url = address.url.value_or(named_);
  Response response = site_.follow(url, request);
  const std::scoped_lock lock(mutex_);
  if (response.ok() && address_.generation == 0) {
    const std::scoped_lock changing(state_mutex());
    address_ = {std::move(url), 1};
  }
  return response;
}

RedirectedRoute::Address RedirectedRoute::current() const {
  const std::scoped_lock lock(mutex_);
  return address_;
}

// One thread asks, and the others wait for its result. An address may be signed for the range and
// for the method that it was asked for with; only the Hub's serve GET after a HEAD.
RedirectedRoute::Address RedirectedRoute::renew(const Address& stale) const {
  const std::scoped_lock lock(mutex_);
  if (address_.generation == stale.generation) {
    Url url = named_;
    const Request request{.method = site_.is_hub() ? "HEAD" : "GET",
                          .take = [](const Response&, sdk::Bytes) { return false; }};
    Response response = site_.follow(url, request, Site::Reach::ThisSite);
    const std::uint64_t generation = stale.generation + 1;
    const std::scoped_lock changing(state_mutex());
    address_ = response.ok() || is_redirect(response)
                   ? Address{std::move(url), generation}
                   : Address{stale.url, generation, std::move(response)};
  }
  return address_;
}

}  // namespace zt::web
