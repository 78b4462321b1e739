// Signed requests to the bucket that a URL names.
#pragma once

#include "common/web/client.hpp"
#include "s3/signature.hpp"

namespace zt::s3 {

struct Call {
  std::string key{};  // empty for the bucket itself
  std::map<std::string, std::string> query{};
  web::Request request{};     // without its URL
  std::string_view result{};  // the root element that a success must have, if any
};

class Bucket {
 public:
  // Takes its settings from the job's options and from the environment, and from nowhere else.
  Bucket(const sdk::Job& job, std::string_view url);

  const sdk::Job& job() const { return client_.job(); }
  // The URL's key, decoded.
  const std::string& key() const { return key_; }

  // Repeats a call that does no harm if it arrives twice. An S3 error, even one inside a 200, is in
  // the answer's `fault` as "Code: message".
  web::Response send(const Call& call) const;
  // The same, and fails unless it succeeds.
  web::Response require(const Call& call) const;
  // Repeats a call only while it has surely had no effect. Nothing if that cannot be known.
  std::optional<web::Response> send_at_most_once(Call call) const;

  [[noreturn]] void fail(const web::Response& response) const;

 private:
  void address(std::string_view name);
  web::Response send_once(const Call& call) const;

  web::Client client_;
  Credentials credentials_;
  std::string region_;
  std::string scheme_;
  std::string authority_;
  std::string root_;  // the escaped path before "/KEY"
  std::string key_;
};

bool has_code(const web::Response& response, std::string_view code);

}  // namespace zt::s3
