#include "s3/bucket.hpp"

#include <algorithm>
#include <array>

#include "common/web/url.hpp"
#include "s3/document.hpp"
#include "zt/sdk/host.hpp"

namespace zt::s3 {
namespace {

using web::from_environment;
using web::Response;

// Passing faults after which the request has had no effect.
constexpr std::array<std::string_view, 5> rejections = {
    "SlowDown", "SlowDownWrite", "RequestTimeout", "ConditionalRequestConflict",
    "OperationAborted"};

bool was_rejected(const Response& response) {
  return response.status == 429 || std::ranges::any_of(rejections, [&](std::string_view code) {
           return has_code(response, code);
         });
}

std::string setting(const sdk::Job& job, std::string_view option,
                    std::initializer_list<const char*> variables) {
  const sdk::Value value = job.option(option);
  if (value.is_null()) {
    return from_environment(variables);
  }
  // A script's unset variable must not send the model to another server.
  if (value.as_text().empty()) {
    sdk::misuse("the option s3.", option, " is empty; give it a value or leave it out");
  }
  return std::string(value.as_text());
}

// Whether it can be one label of a host's name.
bool is_label(std::string_view text) {
  return !text.empty() &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

Credentials find_credentials() {
  Credentials found{from_environment({"AWS_ACCESS_KEY_ID"}),
                    from_environment({"AWS_SECRET_ACCESS_KEY"}),
                    from_environment({"AWS_SESSION_TOKEN"})};
  if (found.key_id.empty() != found.secret.empty()) {
    sdk::fail(
        ZT_ERROR_INVALID_INPUT,
        "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither for a public bucket");
  }
  return found;
}

std::string canonical_query(const std::map<std::string, std::string>& query) {
  std::string text;
  for (const auto& [name, value] : query) {
    text += sdk::concat(text.empty() ? "" : "&", name, "=", web::escape(value));
  }
  return text;
}

// S3 sends 200 before it has done a long job, and then reports a failure in the body.
void read_error_in_body(Response& response, std::string_view result) {
  if (response.status == 0 || (response.ok() && result.empty())) {
    return;
  }
  const bool claims_success = response.ok();
  const Document document(response.body);
  if (document.has("Error")) {
    response.fault = document.first("Error/Code") + ": " + document.first("Error/Message");
    response.passing = response.passing || was_rejected(response) ||
                       has_code(response, "InternalError") ||
                       has_code(response, "ServiceUnavailable");
  } else if (claims_success && !document.has(result)) {
    response.fault = sdk::concat("its body is no ", result);
    response.passing = true;
  }
}

}  // namespace

bool has_code(const Response& response, std::string_view code) {
  return response.fault.starts_with(sdk::concat(code, ":"));
}

Bucket::Bucket(const sdk::Job& job, std::string_view url)
    : client_(job, from_environment({"AWS_CA_BUNDLE"})),
      credentials_(find_credentials()),
      region_(setting(job, "region", {"AWS_REGION", "AWS_DEFAULT_REGION"})) {
  url.remove_prefix(url.find("://") + 3);
  const std::string_view name = url.substr(0, url.find('/'));
  if (name.empty() || web::escape(name) != name ||
      url.find_first_of("?#") != std::string_view::npos) {
    sdk::fail(ZT_ERROR_INVALID_INPUT,
              "an S3 URL is s3://BUCKET/KEY, with no user, port or query; in a key, write '?' as "
              "%3F and '#' as %23");
  }
  key_ = web::unescape(url.substr(std::min(name.size() + 1, url.size())));
  if (region_.empty()) {
    region_ = "us-east-1";
  }
  address(name);
}

void Bucket::address(std::string_view name) {
  const std::string endpoint =
      setting(job(), "endpoint", {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (!endpoint.empty()) {
    const auto url = web::Url::parse(endpoint);
    if (!url) {
      sdk::misuse("the S3 endpoint must be an http or https URL, such as http://localhost:9000");
    }
    scheme_ = url->scheme;
    authority_ = url->authority;
    root_ = sdk::concat(url->path, url->path.ends_with('/') ? "" : "/", name);
    return;
  }
  if (!is_label(region_)) {
    sdk::misuse("'", region_, "' is no AWS region, such as eu-west-1");
  }
  scheme_ = "https";
  authority_ =
      sdk::concat("s3.", region_, ".amazonaws.com", region_.starts_with("cn-") ? ".cn" : "");
  // The certificate covers one label, so a name with dots goes in the path.
  if (is_label(name)) {
    authority_ = sdk::concat(name, ".", authority_);
  } else {
    root_ = sdk::concat("/", name);
  }
}

Response Bucket::send_once(const Call& call) const {
  const std::string path = root_ + "/" + web::escape(call.key, "/");
  const std::string query = canonical_query(call.query);
  web::Request request = call.request;
  request.url = sdk::concat(scheme_, "://", authority_, path, query.empty() ? "" : "?", query);
  request.headers["host"] = authority_;
  if (!credentials_.key_id.empty()) {
    // TLS protects the body already.
    const std::string hash = scheme_ == "https" ? "UNSIGNED-PAYLOAD" : sha256_hex(request.body);
    sign(request.headers, {request.method, path, query, hash}, credentials_, region_,
         std::time(nullptr));
  }
  Response response = client_.send(request);
  read_error_in_body(response, call.result);
  return response;
}

Response Bucket::send(const Call& call) const {
  return client_.persist([&] { return send_once(call); }, call.request.cancellable);
}

Response Bucket::require(const Call& call) const {
  Response response = send(call);
  if (!response.ok()) {
    fail(response);
  }
  return response;
}

std::optional<Response> Bucket::send_at_most_once(Call call) const {
  call.request.at_most_once = true;
  call.request.cancellable = false;  // the caller must learn what became of it
  bool unknown = false;
  Response last = client_.persist([&] {
    Response response = send_once(call);
    const bool unclear = response.passing || response.status == 0 || response.status >= 500;
    unknown = unclear && response.sent && !was_rejected(response) && response.status != 501;
    response.passing = response.passing && !unknown;
    return response;
  });
  return unknown ? std::nullopt : std::optional(std::move(last));
}

void Bucket::fail(const Response& response) const {
  const std::string region = response.header("x-amz-bucket-region");
  if (!region.empty() && region != region_) {
    web::fail_with(response,
                   sdk::concat("the bucket is in ", region, ", so set AWS_REGION to that"));
  }
  if (has_code(response, "NoSuchBucket")) {
    sdk::fail(ZT_ERROR_IO, "there is no such bucket; check its name and the endpoint");
  }
  if (response.status == 501) {
    web::fail_with(response,
                   "the server may lack conditional writes, which a repository needs, and a file "
                   "unless the option force is set");
  }
  if (response.status == 403) {
    web::fail_with(response, credentials_.key_id.empty()
                                 ? "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                                 : "check the AWS credentials and what they allow");
  }
  web::fail_with(response);
}

}  // namespace zt::s3
