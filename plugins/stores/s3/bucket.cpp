#include "s3/bucket.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "common/web/fork.hpp"
#include "common/web/url.hpp"
#include "s3/document.hpp"
#include "zt/sdk/host.hpp"

namespace zt::s3 {
namespace {

using web::Response;

// Passing faults after which the request has had no effect.
constexpr std::array<std::string_view, 7> rejections = {
    "SlowDown",         "SlowDownWrite", "RequestTimeout",           "ConditionalRequestConflict",
    "OperationAborted", "BadDigest",     "XAmzContentSHA256Mismatch"};
// Directory buckets refuse Content-MD5.
constexpr std::string_view directory_bucket_suffix = "--x-s3";

// Where buckets turned out to be, so that only the process's first request goes astray.
std::map<std::string, std::string>& found_regions() {
  static std::map<std::string, std::string> by_bucket;
  return by_bucket;
}

bool was_rejected(const Response& response) {
  return response.status == 429 || std::ranges::any_of(rejections, [&](std::string_view code) {
           return has_code(response, code);
         });
}

std::string_view bucket_name(std::string_view url) {
  url.remove_prefix(url.find("://") + 3);
  const std::string_view name = url.substr(0, url.find('/'));
  if (name.empty() || name.starts_with('.') || web::escape(name) != name ||
      url.find_first_of("?#") != std::string_view::npos) {
    sdk::fail(ZT_ERROR_INVALID_INPUT,
              "an S3 URL is s3://BUCKET/KEY, with no user, port or query; in a key, write '?' as "
              "%3F and '#' as %23");
  }
  return name;
}

// Empty unless the answer sends the request there.
std::string region_named_by(const Response& response) {
  if (response.status != 301 && response.status != 307 && response.status != 400) {
    return {};
  }
  std::string region = response.header("x-amz-bucket-region");
  if (region.empty() && has_code(response, "AuthorizationHeaderMalformed")) {
    region = Document(response.body).first("Error/Region");
  }
  return is_label(region) ? region : "";
}

// The answer to HEAD has no body to say so.
bool has_expired(const Response& response, const Call& call) {
  return has_code(response, "ExpiredToken") || has_code(response, "TokenRefreshRequired") ||
         (response.status == 400 && call.request.method == "HEAD");
}

std::string_view advice_on_keys(const KeySource& keys) {
  return keys.is_anonymous() ? "nothing was signed, so set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
                               "AWS_SECRET_ACCESS_KEY"
                             : "check the AWS credentials and what they allow";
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

bool is_denied(const Response& response) {
  return response.status == 403 && (response.fault.empty() || has_code(response, "AccessDenied"));
}

std::string random_mark() {
  std::random_device entropy;
  return sdk::concat(entropy(), "-", entropy(), "-", entropy());
}

Bucket::Bucket(const sdk::Job& job, std::string_view url)
    : settings_(job, bucket_name(url)), client_(job, settings_.ca_bundle) {
  url.remove_prefix(url.find("://") + 3);
  key_ = web::unescape(url.substr(std::min(settings_.bucket.size() + 1, url.size())));
}

std::string Bucket::region() const {
  const std::scoped_lock lock(web::state_mutex());
  const auto known = found_regions().find(id());
  return known != found_regions().end() ? known->second : settings_.region;
}

// TLS ends at a proxy or gateway, so only a checksum protects a body all the way.
Bucket::Prepared Bucket::prepare(Call call) const {
  const std::scoped_lock delay(web::ForkDelay::shared());
  web::Request& request = call.request;
  const bool is_put = request.method == "PUT";
  const std::string md5 = is_put && !settings_.bucket.ends_with(directory_bucket_suffix)
                              ? md5_base64(request.body)
                              : "";
  if (settings_.requester_pays) {
    request.headers["x-amz-request-payer"] = "requester";
  }
  std::string hash = "UNSIGNED-PAYLOAD";
  if (md5.empty()) {
    hash = sha256_hex(request.body);
  } else {
    request.headers["content-md5"] = md5;
  }
  if (is_put && md5.empty()) {
    request.headers["x-amz-content-sha256"] = hash;
  }
  return {std::move(call), hash};
}

Response Bucket::send_signed(const Prepared& prepared, const Credentials& credentials,
                             const std::string& region) const {
  const Call& call = prepared.call;
  const auto [scheme, authority, root] = settings_.address_in(region);
  const std::string path = root + "/" + web::escape(call.key, "/");
  const std::string query = canonical_query(call.query);
  web::Request request = call.request;
  request.url = sdk::concat(scheme, "://", authority, path, query.empty() ? "" : "?", query);
  request.headers["host"] = authority;
  if (!credentials.key_id.empty()) {
    const std::scoped_lock delay(web::ForkDelay::shared());
    sign(request.headers, {request.method, path, query, prepared.payload_hash}, credentials, region,
         std::time(nullptr));
  }
  Response response = client_.send(request);
  read_error_in_body(response, call.result);
  return response;
}

// A wrong region and expired keys are each mended once. Such a request has had no effect.
Response Bucket::send_once(const Prepared& prepared) const {
  std::string signed_for = region();
  for (bool moved = false, renewed = false;;) {
    const Credentials credentials =
        settings_.keys.current(job(), prepared.call.request.cancellable);
    Response response = send_signed(prepared, credentials, signed_for);
    if (const std::string named = region_named_by(response);
        !named.empty() && named != signed_for && !std::exchange(moved, true)) {
      const std::scoped_lock lock(web::state_mutex());
      found_regions()[id()] = signed_for = named;
    } else if (!has_expired(response, prepared.call) || std::exchange(renewed, true) ||
               !settings_.keys.discard(credentials)) {
      return response;
    }
  }
}

Response Bucket::send(const Call& call) const {
  const Prepared prepared = prepare(call);
  const auto attempt = [&] {
    Response response = send_once(prepared);
    // A multipart upload that met another write cannot be completed again.
    const bool is_spent =
        call.request.method == "POST" && has_code(response, "ConditionalRequestConflict");
    response.passing = response.passing && !is_spent;
    return response;
  };
  return client_.persist(attempt, call.request.cancellable);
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
  const Prepared prepared = prepare(std::move(call));
  bool unknown = false;
  Response last = client_.persist([&] {
    Response response = send_once(prepared);
    const bool unclear = response.passing || response.status == 0 || response.status >= 500;
    unknown = unclear && response.sent && !was_rejected(response) && response.status != 501;
    response.passing = response.passing && !unknown;
    return response;
  });
  return unknown ? std::nullopt : std::optional(std::move(last));
}

std::string Bucket::describe_denial() const {
  return sdk::concat("the server answered HTTP 403 (AccessDenied); ",
                     advice_on_keys(settings_.keys));
}

void Bucket::fail(const Response& response) const {
  if (const std::string named = region_named_by(response); !named.empty() && named != region()) {
    web::fail_with(response, sdk::concat("the server now says that the bucket is in ", named));
  }
  if (has_code(response, "ExpiredToken")) {
    web::fail_with(response, "renew the AWS keys, or let a profile's credential_process do it");
  }
  if (has_code(response, "NoSuchBucket")) {
    sdk::fail(ZT_ERROR_IO, "there is no such bucket; check its name and the endpoint");
  }
  if (response.status == 501) {
    web::fail_with(
        response,
        "the server may lack conditional writes (If-Match, If-None-Match); if nobody else "
        "writes there, set the option s3.conditional-writes=false");
  }
  if (response.status == 403) {
    web::fail_with(response, advice_on_keys(settings_.keys));
  }
  web::fail_with(response);
}

}  // namespace zt::s3
