// Requests that carry a bearer token and follow redirects.
#pragma once

#include "common/web/client.hpp"
#include "common/web/fork.hpp"
#include "common/web/ranged_object.hpp"
#include "common/web/url.hpp"

namespace zt::web {

struct Token {
  std::string value{};   // empty if there is none
  std::string source{};  // its variable or file
};

// The server that the user named. It follows redirects itself, to decide who sees the token.
class Site {
 public:
  enum class Reach : std::uint8_t { Anywhere, ThisSite };

  // `is_hub` if it is the Hugging Face Hub.
  Site(const sdk::Job& job, Url origin, bool is_hub, Token token);

  const Client& client() const { return client_; }
  bool is_hub() const { return is_hub_; }

  // One attempt. `url` ends as where the last redirect led. Under ThisSite a redirect that leaves
  // the site, or that names a commit, is not followed but is the answer.
  Response follow(Url& url, const Request& request, Reach reach = Reach::Anywhere) const;
  // Throws the error for an answer that is no success.
  [[noreturn]] void fail(const Response& response) const;

 private:
  bool has(const Url& url) const;
  std::string_view reason_to_withhold(const Url& url) const;

  Client client_;
  Url origin_;
  bool is_hub_;
  Token token_;
};

// Where a header such as Location leads from `from`. Refuses a step down from https.
Url link_target(const Url& from, std::string_view link);

// Keeps the address that redirects led to, and asks for another when that one fails.
class RedirectedRoute final : public Route {
 public:
  // With `expects_redirect`, even the first range goes to an address that was resolved without one.
  RedirectedRoute(Site site, Url named, bool expects_redirect);

  Response send(const Request& request) const override;
  [[noreturn]] void fail(const Response& response) const override { site_.fail(response); }

 private:
  struct Address {
    std::optional<Url> url{};
    std::uint64_t generation = 0;
    std::optional<Response> failure{};  // of the last try to renew it
  };

  Address current() const;
  Address renew(const Address& stale) const;
  Response send_to(const Address& address, const Request& request) const;
  Response send_or_renew(Address address, const Request& request) const;

  Site site_;
  Url named_;
  mutable RequestMutex mutex_;
  mutable Address address_;  // changed under state_mutex() too
  mutable std::atomic<bool> resolves_each_range_ = false;
};

}  // namespace zt::web
