// Options, limits, threads and the vocabulary: see zt/abi/job.h.
#pragma once

#include "zt/sdk/value.hpp"

namespace zt::sdk {

// A borrowed handle. A reader made during the job may keep a copy.
class Job {
 public:
  explicit Job(const zt_job* handle) : handle_(handle) {}

  const zt_job* get() const { return handle_; }

  // Null if the option has no default and the user did not set it.
  Value option(std::string_view name) const {
    return Value::adopt(host().value->find(host().job->options(handle_), detail::str(name)));
  }

  std::uint64_t limit(zt_limit which) const { return host().job->limit(handle_, which); }
  void check_limit(zt_limit which, std::uint64_t amount, std::string_view what) const {
    detail::check(host().job->check_limit(handle_, which, amount, detail::str(what)));
  }

  template <class... Pieces>
  void warn(const Pieces&... pieces) const {
    host().job->warn(handle_, detail::str(concat(pieces...)));
  }
  void check_cancelled() const { detail::check(host().job->check_cancelled(handle_)); }

  void check_url(std::string_view url) const {
    if (!ZT_HAS(zt_job_api, host().job, check_url)) {
      fail(ZT_ERROR_UNSUPPORTED, "following ", url, " needs a later ztconvert than 1.0");
    }
    detail::check(host().job->check_url(handle_, detail::str(url)));
  }

  // Calls body(index) on the job's threads.
  template <class Body>
  void parallel_for(std::size_t count, Body body) const {
    const auto call = [](void* self, std::size_t index) {
      return detail::guard([&] { (*static_cast<Body*>(self))(index); });
    };
    detail::check(host().job->parallel_for(handle_, count, call, &body));
  }

  Value parse_json(std::string_view text, zt_json_flags flags = 0) const {
    zt_value* out = nullptr;
    detail::check(host().job->parse_json(handle_, detail::str(text), flags, &out));
    return Value::adopt(out);
  }

  // Null if the vocabulary lacks the profile.
  Value describe_profile(std::string_view id) const {
    return Value::adopt(host().job->describe_profile(handle_, detail::str(id)));
  }
  Value find_profile(std::string_view format, std::string_view alias) const {
    return Value::adopt(host().job->find_profile(handle_, detail::str(format), detail::str(alias)));
  }
  // sdk::parts_of() gives the same as Parts.
  Value describe_parts(std::string_view layout, std::span<const std::uint64_t> shape,
                       const Value& attributes = {}) const {
    if (!ZT_HAS(zt_job_api, host().job, describe_parts)) {
      fail(ZT_ERROR_UNSUPPORTED, "the layout ", layout, " needs a later ztconvert than 1.0");
    }
    zt_value* out = nullptr;
    detail::check(host().job->describe_parts(handle_, detail::str(layout), shape.data(),
                                             shape.size(), attributes.get(), &out));
    return Value::adopt(out);
  }

 private:
  const zt_job* handle_;
};

}  // namespace zt::sdk
