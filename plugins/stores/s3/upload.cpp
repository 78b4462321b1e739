#include "s3/upload.hpp"

#include <algorithm>
#include <mutex>

#include "s3/document.hpp"

namespace zt::s3 {
namespace {

using sdk::Value;
using web::Response;

constexpr std::uint64_t most_planned_parts = 9'000;
constexpr std::uint64_t part_of_unknown_file = 32U << 20;
// Joining the parts can take S3 minutes.
constexpr double patience_to_complete = 15;
// Tells our object from another writer's when the answer to publishing it was lost.
constexpr const char* mark_header = "x-amz-meta-zt-upload";

std::string xml_escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : std::string(1, c);
  }
  return escaped;
}

class ObjectUpload final : public sdk::Upload {
 public:
  ObjectUpload(Bucket bucket, std::uint64_t least_length)
      : bucket_(std::move(bucket)), part_length_(s3::part_length(least_length)) {}

  ~ObjectUpload() override {
    try {
      abort();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the error that led here matters more
    }
  }

  void set_upper_bound(std::uint64_t length) noexcept override {
    part_length_ = s3::part_length(length);
  }
  std::uint64_t part_length(std::uint64_t /*index*/) const noexcept override {
    return part_length_;
  }

  void send(std::uint64_t index, sdk::Bytes bytes) override {
    if (index >= most_parts) {
      sdk::fail(sdk::Remedy{"max_shard_size", "SIZE"}, ZT_ERROR_UNSUPPORTED,
                "it is too large for one S3 object");
    }
    const Response response =
        bucket_.require({bucket_.key(),
                         {{"partNumber", sdk::concat(index + 1)}, {"uploadId", begin()}},
                         {.method = "PUT", .body = bytes}});
    const std::scoped_lock lock(mutex_);
    etags_[index] = response.header("etag");
  }

  void publish(sdk::Bytes whole, bool replace) override {
    const std::string parts = list_parts();
    Call call = id_.empty() ? put_call(whole) : complete_call(parts);
    call.request.cancellable = false;
    if (!replace && bucket_.has_conditions()) {
      call.request.headers["if-none-match"] = "*";
    }
    // A repeat fails if the first try arrived after all, so a failure is looked into.
    const Response response = bucket_.send(call);
    if (response.ok() || is_ours()) {
      id_.clear();
    } else if (response.status == 412 || has_code(response, "PreconditionFailed")) {
      sdk::fail(sdk::Remedy{"force"}, ZT_ERROR_CONFLICT,
                "it exists already, or another writer made it meanwhile");
    } else if (response.status == 409 && !id_.empty()) {
      sdk::fail(ZT_ERROR_CONFLICT,
                "another writer changed it while it was being uploaded, a conflict after which S3 "
                "takes only a new upload; run the command again");
    } else {
      bucket_.fail(response);
    }
  }

  // Even a small file becomes a multipart upload, since only that is invisible.
  std::string suspend(sdk::Bytes whole) override {
    if (etags_.empty()) {
      send(0, whole);
    }
    std::vector<Value> etags;
    etags.reserve(etags_.size());
    for (const auto& [index, etag] : etags_) {
      etags.push_back(Value::text(etag));
    }
    std::string token = Value::map({{"key", Value::text(web::escape(bucket_.key()))},
                                    {"id", Value::text(id_)},
                                    {"mark", Value::text(mark_)},
                                    {"etags", Value::array(etags)}})
                            .to_json();
    id_.clear();
    return token;
  }

  // One that is gone must be found out now, before an old model is deleted to make way for it. Keys
  // need not be allowed to ask.
  void resume(const Value& token) {
    std::string id(token["id"].as_text("an upload's id"));
    if (id.empty() || token["key"] != Value::text(web::escape(bucket_.key()))) {
      sdk::fail(ZT_ERROR_INVALID_INPUT, "it was not written for this output");
    }
    mark_ = token["mark"].as_text("an upload's mark");
    const Value etags = token["etags"];
    for (std::size_t index = 0; index < etags.size(); ++index) {
      etags_[index] = etags.item(index).as_text("a part's ETag");
    }
    const auto parts =
        bucket_.send_at_most_once({bucket_.key(), {{"max-parts", "1"}, {"uploadId", id}}});
    if (parts && has_code(*parts, "NoSuchUpload")) {
      sdk::fail(ZT_ERROR_NOT_FOUND, "its upload was aborted or has expired; write the file again");
    }
    id_ = std::move(id);
  }

 private:
  // The upload's id. It is not cancellable, since an upload whose id is lost cannot be aborted.
  std::string begin() {
    const std::scoped_lock lock(mutex_);
    if (id_.empty()) {
      bucket_.job().check_cancelled();
      const Response response = bucket_.require(
          {bucket_.key(),
           {{"uploads", ""}},
           {.method = "POST", .headers = {{mark_header, mark_}}, .cancellable = false},
           "InitiateMultipartUploadResult"});
      id_ = Document(response.body).first("InitiateMultipartUploadResult/UploadId");
    }
    if (id_.empty()) {
      sdk::fail(ZT_ERROR_IO, "the server gave no id for the upload");
    }
    return id_;
  }

  std::string list_parts() const {
    std::string xml;
    for (const auto& [index, etag] : etags_) {
      xml += sdk::concat("<Part><PartNumber>", index + 1, "</PartNumber><ETag>", xml_escape(etag),
                         "</ETag></Part>");
    }
    return "<CompleteMultipartUpload>" + xml + "</CompleteMultipartUpload>";
  }

  Call put_call(sdk::Bytes whole) const {
    return {bucket_.key(), {}, {.method = "PUT", .headers = {{mark_header, mark_}}, .body = whole}};
  }

  Call complete_call(std::string_view parts) const {
    return {bucket_.key(),
            {{"uploadId", id_}},
            {.method = "POST",
             .headers = {{"content-type", "application/xml"}},
             .body = sdk::as_bytes(parts),
             .patience = patience_to_complete},
            "CompleteMultipartUploadResult"};
  }

  bool is_ours() const {
    return bucket_.send({bucket_.key(), {}, {.method = "HEAD", .cancellable = false}})
               .header(mark_header) == mark_;
  }

  void abort() const {
    if (id_.empty()) {
      return;
    }
    const Response response = bucket_.send(
        {bucket_.key(), {{"uploadId", id_}}, {.method = "DELETE", .cancellable = false}});
    if (!response.ok() && response.status != 404) {
      bucket_.job().warn(
          "the unfinished upload of '", bucket_.key(),
          "' could not be aborted, and its parts take up space until it is: its id is ", id_);
    }
  }

  Bucket bucket_;
  std::uint64_t part_length_;
  std::string mark_ = random_mark();
  std::mutex mutex_;
  std::string id_;  // while a multipart upload is open
  std::map<std::uint64_t, std::string> etags_;
};

}  // namespace

std::uint64_t part_length(std::uint64_t upper_bound) {
  return upper_bound == 0
             ? part_of_unknown_file
             : std::clamp(upper_bound / most_planned_parts + 1, shortest_part, longest_part);
}

std::unique_ptr<sdk::Upload> begin_upload(Bucket bucket, std::uint64_t least_length) {
  return std::make_unique<ObjectUpload>(std::move(bucket), least_length);
}

std::unique_ptr<sdk::Upload> resume_upload(Bucket bucket, std::string_view token) {
  const Value fields = bucket.job().parse_json(token);
  auto upload = std::make_unique<ObjectUpload>(std::move(bucket), 0);
  upload->resume(fields);
  return upload;
}

}  // namespace zt::s3
