#include "common/web/ranged_object.hpp"

#include <algorithm>
#include <cstring>

namespace zt::web {
namespace {

constexpr long whole_file = 200;
constexpr long partial_content = 206;
constexpr long past_the_end = 416;
// A connection that breaks after fewer bytes has made no progress.
constexpr std::uint64_t least_progress = 1024;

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

[[noreturn]] void fail_wrong_range(const Response& response, std::uint64_t offset) {
  sdk::fail(ZT_ERROR_IO, "the server was asked for a range at ", offset,
            " and sent other bytes, as '", response.header("content-range"),
            "'; download the file and convert the copy");
}

// The length of the range that the answer claims to be. A server may send less than `most`.
std::uint64_t claimed_count(const Response& response, std::uint64_t offset, std::uint64_t most) {
  const ContentRange range = response.content_range();
  const std::uint64_t count = range.end - range.begin;
  if (range.begin != offset || count == 0 || count > most ||
      parse_number(response.header("content-length")).value_or(0) > count) {
    fail_wrong_range(response, offset);
  }
  return count;
}

Headers range_header(std::uint64_t offset, std::uint64_t count) {
  return {{"range", sdk::concat("bytes=", offset, "-", offset + count - 1)}};
}

class RangedObject final : public sdk::Object {
 public:
  RangedObject(std::unique_ptr<const Route> route, Info info)
      : route_(std::move(route)), info_(std::move(info)) {
    info_.streams = true;
  }

  // Learns the file's length and version, to which all later answers are held.
  void open(sdk::MutableBytes head) {
    Response response = get_start(head);
    // Some servers refuse a range that merely ends past the end.
    if (const std::uint64_t length = response.content_range().length;
        response.status == past_the_end && length > 0) {
      response = get_start(head.first(std::min<std::uint64_t>(head.size(), length)));
    } else if (response.status == past_the_end) {
      return;
    }
    if (!response.ok()) {
      route_->fail(response);
    }
    may_change_ = true;
    info_.etag = response.header("etag");
    info_.modified = parse_date(response.header("last-modified"));
    info_.access = route_->access();
    if (response.status == partial_content) {
      info_.length = length_from(response, head.size());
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
    stream(offset, out.size(), [&](sdk::Bytes bytes) {
      std::memcpy(out.data(), bytes.data(), bytes.size());
      out = out.subspan(bytes.size());
    });
  }

  // A range that breaks off, or is sent in part, goes on where it stopped.
  void stream(std::uint64_t offset, std::uint64_t length, const Take& take) const override {
    if (!content_.empty()) {
      take(std::span(content_).subspan(offset, length));
      return;
    }
    for (std::int64_t fruitless = 0; length > 0;) {
      const Response response = get(offset, length, take);
      fruitless = response.ok() || response.received >= least_progress ? 0 : fruitless + 1;
      if (response.received == 0 || fruitless > common::Backoff::least_retries) {
        fail(response, offset);
      }
      offset += response.received;
      length -= response.received;
    }
  }

 private:
  Response get_start(sdk::MutableBytes out) const {
    const auto keep = [&](const Response& response, sdk::Bytes bytes) {
      const sdk::MutableBytes room = out.subspan(response.received);
      std::ranges::copy(bytes.first(std::min(bytes.size(), room.size())), room.begin());
      return bytes.size() <= room.size();
    };
    return route_->send({.headers = range_header(0, out.size()), .take = keep});
  }

  std::uint64_t length_from(const Response& start, std::uint64_t most) const {
    if (claimed_count(start, 0, most) != start.received || start.overflowed) {
      fail_wrong_range(start, 0);
    }
    if (const std::uint64_t length = start.content_range().length; length != 0) {
      return length;
    }
    const Response response = route_->send({.method = "HEAD"});
    const std::uint64_t length = parse_number(response.header("content-length")).value_or(0);
    if (response.passing) {
      route_->fail(response);
    }
    if (!response.ok() || length < start.received) {
      sdk::fail(ZT_ERROR_UNSUPPORTED,
                "the server does not tell its length; download the file and convert the copy");
    }
    check_version(response);
    return length;
  }

  // No byte is passed on before the answer's headers are checked.
  Response get(std::uint64_t offset, std::uint64_t length, const Take& take) const {
    std::uint64_t count = 0;
    const auto pass_on = [&](const Response& response, sdk::Bytes bytes) {
      count = response.received == 0 ? checked_count(response, offset, length) : count;
      if (bytes.size() > count - response.received) {
        fail_wrong_range(response, offset);
      }
      take(bytes);
      return true;
    };
    return route_->send(
        {.headers = range_header(offset, length), .take = pass_on, .resumes = true});
  }

  // Mirrors may differ in their dates, so those count only where there is no etag.
  void check_version(const Response& response) const {
    if (may_change_ &&
        (response.header("etag") != info_.etag ||
         (info_.etag.empty() && parse_date(response.header("last-modified")) != info_.modified))) {
      fail_changed();
    }
  }

  std::uint64_t checked_count(const Response& response, std::uint64_t offset,
                              std::uint64_t length) const {
    check_version(response);
    if (response.status == whole_file && length == info_.length &&
        parse_number(response.header("content-length")).value_or(length) == length) {
      return length;
    }
    if (response.status != partial_content) {
      fail_no_ranges(response);
    }
    if (const std::uint64_t stated = response.content_range().length;
        stated != 0 && stated != info_.length) {
      fail_changed();
    }
    return claimed_count(response, offset, length);
  }

  // NOT_FOUND would let a caller go on as if the file had never been there.
  void fail(const Response& response, std::uint64_t offset) const {
    if (response.status == past_the_end ||
        (may_change_ && (response.status == 404 || response.status == 410))) {
      fail_changed();
    }
    if (response.ok()) {
      fail_wrong_range(response, offset);
    }
    try {
      route_->fail(response);
    } catch (sdk::Error& error) {
      error.kind = error.kind == ZT_ERROR_NOT_FOUND ? zt_error_kind{ZT_ERROR_IO} : error.kind;
      throw;
    }
  }

  std::unique_ptr<const Route> route_;
  Info info_;
  bool may_change_ = false;
  std::vector<std::byte> content_;  // of a small file that the server gives only whole
};

}  // namespace

std::unique_ptr<sdk::Object> open_ranged(std::unique_ptr<const Route> route,
                                         sdk::MutableBytes head) {
  auto object = std::make_unique<RangedObject>(std::move(route), sdk::Object::Info());
  object->open(head);
  return object;
}

std::unique_ptr<sdk::Object> open_immutable(std::unique_ptr<const Route> route,
                                            sdk::Object::Info info) {
  return std::make_unique<RangedObject>(std::move(route), std::move(info));
}

}  // namespace zt::web
