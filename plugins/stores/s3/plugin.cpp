// s3://, for reading and writing.
#include "zt/sdk/plugin.hpp"

#include "common/web/ranged_object.hpp"
#include "s3/listing.hpp"
#include "s3/put.hpp"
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
  std::string access() const override { return bucket_.access(); }

  // To keys that may not list, a missing object is denied too. A write's condition then decides.
  [[noreturn]] void fail(const Response& response) const override {
    if (is_denied(response)) {
      sdk::fail(ZT_ERROR_NOT_FOUND,
                "it is missing or may not be read: ", bucket_.describe_denial());
    }
    bucket_.fail(response);
  }

 private:
  Bucket bucket_;
};

std::unique_ptr<sdk::Object> open(const sdk::Job& job, std::string_view url,
                                  sdk::MutableBytes head) {
  return web::open_ranged(std::make_unique<KeyRoute>(Bucket(job, url)), head);
}

zt_put_result put(const sdk::Job& job, std::string_view url, sdk::Bytes bytes,
                  zt_put_condition condition, std::string_view version) {
  return put_object(Bucket(job, url), bytes, condition, version);
}

void remove(const sdk::Job& job, std::string_view url) {
  const Bucket bucket(job, url);
  const Response response =
      bucket.send({bucket.key(), {}, {.method = "DELETE", .cancellable = false}});
  // Keys that may not delete are enough where there is nothing to delete.
  const auto is_absent = [&] {
    return bucket.send({bucket.key(), {}, {.method = "HEAD", .cancellable = false}}).status == 404;
  };
  if (!response.ok() && response.status != 404 && !(is_denied(response) && is_absent())) {
    bucket.fail(response);
  }
}

std::unique_ptr<sdk::Upload> create(const sdk::Job& job, std::string_view url,
                                    std::uint64_t least_length) {
  return begin_upload(Bucket(job, url), least_length);
}

std::unique_ptr<sdk::Upload> resume(const sdk::Job& job, std::string_view url,
                                    std::string_view token) {
  return resume_upload(Bucket(job, url), token);
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Store{"s3", store_options(), open, list, put, remove, create, list_details,
                        nullptr, resume});
}

}  // namespace
}  // namespace zt::s3

ZT_PLUGIN("s3", ZT_VERSION, zt::s3::describe)
