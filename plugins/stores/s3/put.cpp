#include "s3/put.hpp"

#include <set>

#include "common/web/fork.hpp"

namespace zt::s3 {
namespace {

using web::Response;

constexpr long precondition_failed = 412;
constexpr long not_implemented = 501;

// AWS takes an ETag either way, and some servers only without its quotes.
std::string bare(std::string_view etag) {
  const bool quoted = etag.size() >= 2 && etag.starts_with('"') && etag.ends_with('"');
  return std::string(quoted ? etag.substr(1, etag.size() - 2) : etag);
}

// An object beside the bucket's key, for as long as this lives.
class ScratchObject {
 public:
  explicit ScratchObject(const Bucket& bucket)
      : bucket_(bucket),
        key_(sdk::concat(bucket.key().substr(0, bucket.key().rfind('/') + 1), ".ztconvert-probe-",
                         random_mark())) {}
  ScratchObject(const ScratchObject&) = delete;
  ScratchObject& operator=(const ScratchObject&) = delete;
  ~ScratchObject() {
    try {
      bucket_.send({key_, {}, {.method = "DELETE", .cancellable = false}});
    } catch (...) {  // NOLINT(bugprone-empty-catch): a few stray bytes harm no repository
    }
  }

  Call put_call(web::Headers headers) const {
    return {
        key_, {}, {.method = "PUT", .headers = std::move(headers), .body = sdk::as_bytes(key_)}};
  }

 private:
  const Bucket& bucket_;
  std::string key_;
};

void expect_refusal(const Bucket& bucket, const Call& call, std::string_view header) {
  const Response response = bucket.send(call);
  if (response.ok() || response.status == not_implemented) {
    sdk::fail(sdk::Remedy{"output_options", "s3.conditional-writes=false"}, ZT_ERROR_UNSUPPORTED,
              "the server lacks conditional writes (If-Match and If-None-Match): it ",
              response.ok() ? "ignores " : "does not implement ", header,
              ", so a commit could erase another writer's. Waive them only if nobody else writes "
              "there");
  }
  if (response.status != precondition_failed) {
    bucket.fail(response);
  }
}

void prove_conditions(const Bucket& bucket) {
  static web::RequestMutex mutex;
  static std::set<std::string> proven;
  const std::scoped_lock lock(mutex);
  if (proven.contains(bucket.id())) {
    return;
  }
  const ScratchObject scratch(bucket);
  bucket.require(scratch.put_call({}));
  const std::string other_etag(32, '0');
  expect_refusal(bucket, scratch.put_call({{"if-match", other_etag}}), "If-Match");
  expect_refusal(bucket, scratch.put_call({{"if-none-match", "*"}}), "If-None-Match");
  proven.insert(bucket.id());
}

// Where conditions are waived, this at least finds a writer that came first by more than a moment.
bool holds_for_now(const Bucket& bucket, zt_put_condition condition, std::string_view version) {
  const Response response = bucket.send({bucket.key(), {}, {.method = "HEAD"}});
  if (!response.ok() && response.status != 404 && !is_denied(response)) {
    bucket.fail(response);
  }
  return condition == ZT_PUT_IF_ABSENT
             ? !response.ok()
             : response.ok() && bare(response.header("etag")) == bare(version);
}

}  // namespace

zt_put_result put_object(const Bucket& bucket, sdk::Bytes bytes, zt_put_condition condition,
                         std::string_view version) {
  if (bucket.has_conditions()) {
    prove_conditions(bucket);
  }
  Call call{bucket.key(), {}, {.method = "PUT", .body = bytes}};
  if (condition == ZT_PUT_ALWAYS) {
    bucket.require(call);
    return ZT_PUT_DONE;
  }
  if (!bucket.has_conditions()) {
    if (!holds_for_now(bucket, condition, version)) {
      return ZT_PUT_CONFLICT;
    }
  } else if (condition == ZT_PUT_IF_ABSENT) {
    call.request.headers["if-none-match"] = "*";
  } else if (bare(version).empty()) {
    sdk::fail(ZT_ERROR_UNSUPPORTED,
              "the server gave no ETag for it, so it cannot be replaced safely");
  } else {
    call.request.headers["if-match"] = bare(version);
  }
  const auto response = bucket.send_at_most_once(call);
  if (!response) {
    return ZT_PUT_UNKNOWN;
  }
  const bool is_gone = condition == ZT_PUT_IF_VERSION && response->status == 404 &&
                       !has_code(*response, "NoSuchBucket");
  if (response->status == precondition_failed || is_gone) {
    return ZT_PUT_CONFLICT;
  }
  if (!response->ok()) {
    bucket.fail(*response);
  }
  return ZT_PUT_DONE;
}

}  // namespace zt::s3
