#include "common/web/ranged_object.hpp"

#include <algorithm>

namespace zt::web {
namespace {

constexpr long whole_file = 200;
constexpr long partial_content = 206;
constexpr long past_the_end = 416;

[[noreturn]] void fail_changed() {
  sdk::fail(ZT_ERROR_IO, "it changed on the server while it was being read; run the command again");
}

[[noreturn]] void fail_no_ranges(const Response& response) {
  sdk::fail(ZT_ERROR_UNSUPPORTED,
            response.header("content-type").starts_with("text/html")
                ? "it is an HTML page, not a checkpoint; on a model hub, use the link with "
                  "/resolve/ in place of /blob/"
                : "the server ignores range requests; download the file and convert the copy");
}

// The file's length, if the body is the range that it claims to be and starts at `offset`. A server
// may send less than it was asked for.
std::uint64_t checked_length(const Response& response, std::uint64_t offset) {
  const ContentRange range = response.content_range();
  if (response.overflowed || response.received == 0 || range.begin != offset ||
      range.end - range.begin != response.received) {
    sdk::fail(ZT_ERROR_IO, "the server was asked for a range at ", offset, " and sent ",
              response.overflowed ? "over " : "", response.received, " bytes as '",
              response.header("content-range"), "'; download the file and convert the copy");
  }
  return range.length;
}

class RangedObject final : public sdk::Object {
 public:
  RangedObject(std::unique_ptr<const Route> route, sdk::MutableBytes head)
      : route_(std::move(route)) {
    Response response = get(0, head);
    // Some servers refuse a range that merely ends past the end.
    if (const std::uint64_t length = response.content_range().length;
        response.status == past_the_end && length > 0) {
      response = get(0, head.first(std::min<std::uint64_t>(head.size(), length)));
    } else if (response.status == past_the_end) {
      return;
    }
    info_ = {0, response.header("etag"), parse_date(response.header("last-modified"))};
    if (!response.ok()) {
      route_->fail(response);
    }
    if (response.status == partial_content) {
      info_.length = checked_length(response, 0);
      read(response.received, head.first(std::min<std::uint64_t>(head.size(), info_.length))
                                  .subspan(response.received));
    } else if (response.status == whole_file && !response.overflowed) {
      info_.length = response.received;
      content_.assign(head.data(), head.data() + response.received);
    } else {
      fail_no_ranges(response);
    }
  }

  const Info& info() const override { return info_; }

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    if (!content_.empty()) {
      std::ranges::copy(std::span(content_).subspan(offset, out.size()), out.begin());
      return;
    }
    while (!out.empty()) {
      const Response response = get(offset, out);
      check(response, offset);
      offset += response.received;
      out = out.subspan(response.received);
    }
  }

 private:
  Response get(std::uint64_t offset, sdk::MutableBytes out) const {
    const std::string range = sdk::concat("bytes=", offset, "-", offset + out.size() - 1);
    return route_->send({.headers = {{"range", range}}, .into = out});
  }

  void check(const Response& response, std::uint64_t offset) const {
    // NOT_FOUND would let a caller go on as if the file had never been there.
    if (response.status == past_the_end || response.status == 404 || response.status == 410) {
      fail_changed();
    }
    if (!response.ok()) {
      route_->fail(response);
    }
    // Mirrors may differ in their dates, so those count only where there is no etag.
    if (response.header("etag") != info_.etag ||
        (info_.etag.empty() && parse_date(response.header("last-modified")) != info_.modified)) {
      fail_changed();
    }
    const bool all_as_asked = response.status == whole_file && offset == 0 &&
                              response.received == info_.length && !response.overflowed;
    if (all_as_asked) {
      return;
    }
    if (response.status != partial_content) {
      fail_no_ranges(response);
    }
    if (checked_length(response, offset) != info_.length) {
      fail_changed();
    }
  }

  std::unique_ptr<const Route> route_;
  Info info_;
  std::vector<std::byte> content_;  // of a small file that the server gives only whole
};

}  // namespace

std::unique_ptr<sdk::Object> open_ranged(std::unique_ptr<const Route> route,
                                         sdk::MutableBytes head) {
  return std::make_unique<RangedObject>(std::move(route), head);
}

}  // namespace zt::web
