// Signed requests to the bucket that a URL names.
#pragma once

#include "common/web/client.hpp"
#include "s3/settings.hpp"

namespace zt::s3 {

struct Call {
  std::string key{};  // empty for the bucket itself
  std::map<std::string, std::string> query{};
  web::Request request{};     // without its URL
  std::string_view result{};  // the root element that a success must have, if any
};

class Bucket {
 public:
  Bucket(const sdk::Job& job, std::string_view url);

  const sdk::Job& job() const { return client_.job(); }
  // The URL's key, decoded.
  const std::string& key() const { return key_; }
  std::string id() const { return settings_.bucket_id(); }
  std::string access() const { return settings_.access(region()); }
  // False if the user has waived them.
  bool has_conditions() const { return job().option("conditional-writes").as_bool(); }

  // Repeats a call that does no harm if it arrives twice. An S3 error, even one inside a 200, is in
  // the answer's `fault` as "Code: message".
  web::Response send(const Call& call) const;
  // The same, and fails unless it succeeds.
  web::Response require(const Call& call) const;
  // Repeats a call only while it has surely had no effect. Nothing if that cannot be known.
  std::optional<web::Response> send_at_most_once(Call call) const;

  [[noreturn]] void fail(const web::Response& response) const;
  // Ends a message about an answer that is_denied().
  std::string describe_denial() const;

 private:
  // The call with its checksums, which are computed once for all attempts.
  struct Prepared {
    Call call;
    std::string payload_hash;
  };

  std::string region() const;
  Prepared prepare(Call call) const;
  web::Response send_signed(const Prepared& prepared, const Credentials& credentials,
                            const std::string& region) const;
  web::Response send_once(const Prepared& prepared) const;

  Settings settings_;
  web::Client client_;
  std::string key_;
};

bool has_code(const web::Response& response, std::string_view code);
// The keys are valid, and do not allow the request.
bool is_denied(const web::Response& response);
// Unique enough to tell this writer's work from another's.
std::string random_mark();

}  // namespace zt::s3
