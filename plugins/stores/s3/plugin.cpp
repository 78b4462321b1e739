// s3://, for reading and writing.
#include "zt/sdk/plugin.hpp"

#include "common/web/ranged_object.hpp"
#include "s3/listing.hpp"
#include "s3/upload.hpp"

namespace zt::s3 {
namespace {

using web::Response;

class KeyRoute final : public web::Route {
 public:
  explicit KeyRoute(Bucket bucket) : bucket_(std::move(bucket)) {}
  Response send(const web::Request& request) const override {
    return bucket_.send({bucket_.key(), {}, request});
  }
  [[noreturn]] void fail(const Response& response) const override { bucket_.fail(response); }

 private:
  Bucket bucket_;
};

std::unique_ptr<sdk::Object> open(const sdk::Job& job, std::string_view url,
                                  sdk::MutableBytes head) {
  return web::open_ranged(std::make_unique<KeyRoute>(Bucket(job, url)), head);
}

zt_put_result put(const sdk::Job& job, std::string_view url, sdk::Bytes bytes,
                  zt_put_condition condition, std::string_view version) {
  const Bucket bucket(job, url);
  Call call{bucket.key(), {}, {.method = "PUT", .body = bytes}};
  if (condition == ZT_PUT_ALWAYS) {
    bucket.require(call);
    return ZT_PUT_DONE;
  }
  if (condition == ZT_PUT_IF_ABSENT) {
    call.request.headers["if-none-match"] = "*";
  } else if (version.empty()) {
    sdk::fail(ZT_ERROR_UNSUPPORTED,
              "the server gave no ETag for it, so it cannot be replaced safely");
  } else {
    call.request.headers["if-match"] = version;
  }
  const auto response = bucket.send_at_most_once(call);
  if (!response) {
    return ZT_PUT_UNKNOWN;
  }
  if (response->status == 412 || has_code(*response, "NoSuchKey")) {
    return ZT_PUT_CONFLICT;
  }
  if (!response->ok()) {
    bucket.fail(*response);
  }
  return ZT_PUT_DONE;
}

void remove(const sdk::Job& job, std::string_view url) {
  const Bucket bucket(job, url);
  const Response response =
      bucket.send({bucket.key(), {}, {.method = "DELETE", .cancellable = false}});
  if (!response.ok() && response.status != 404) {
    bucket.fail(response);
  }
}

std::unique_ptr<sdk::Upload> create(const sdk::Job& job, std::string_view url,
                                    std::uint64_t least_length) {
  return begin_upload(Bucket(job, url), least_length);
}

void describe(sdk::Plugin& plugin) {
  std::vector<sdk::Option> options = web::client_options();
  options.push_back(
      {.name = "endpoint",
       .help = "the URL of a server other than AWS; else AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL"});
  options.push_back({.name = "region", .help = "else AWS_REGION, AWS_DEFAULT_REGION or us-east-1"});
  plugin.add(sdk::Store{"s3", options, open, list, put, remove, create, list_details});
}

}  // namespace
}  // namespace zt::s3

ZT_PLUGIN("s3", ZT_VERSION, zt::s3::describe)
