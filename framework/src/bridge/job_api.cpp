#include "base/context.hpp"
#include "base/json.hpp"
#include "base/limits.hpp"
#include "bridge/services.hpp"

namespace zt::bridge {
namespace {

static_assert(static_cast<zt_limit>(Limit::DecodedBytes) == ZT_LIMIT_DECODED_BYTES,
              "Limit follows zt_limit");

// A limit of a later version is no limit here.
bool is_known(zt_limit which) { return which <= ZT_LIMIT_DECODED_BYTES; }

const zt_value* options(const zt_job* job) noexcept { return &job->options; }

std::uint64_t limit(const zt_job* job, zt_limit which) {
  return is_known(which) ? limit_of(job->context.limits, static_cast<Limit>(which)) : UINT64_MAX;
}

zt_error* enforce(const zt_job* job, zt_limit which, std::uint64_t amount, zt_str what) noexcept {
  return guard([&] {
    if (is_known(which)) {
      check_limit(job->context.limits, static_cast<Limit>(which), amount, view(what));
    }
  });
}

// The slot cannot fail, so what the user's callback throws ends here.
void tell(const zt_job* job, zt_str message) noexcept {
  error_api.release(guard([&] { warn(job->context, view(message)); }));
}

zt_error* poll(const zt_job* job) noexcept {
  return guard([&] { check_cancelled(job->context); });
}

zt_error* in_parallel(const zt_job* job, std::size_t count, zt_error* (*body)(void*, std::size_t),
                      void* self) noexcept {
  return guard([&] {
    parallel_for(job->context, count, [&](std::size_t index) { check(body(self, index)); });
  });
}

zt_error* read_json(const zt_job* job, zt_str text, zt_json_flags flags, zt_value** out) noexcept {
  const JsonTags tags = (flags & ZT_JSON_TAGGED) != 0 ? JsonTags::Exact : JsonTags::None;
  return guard([&] { *out = give(parse_json(view(text), job->context.limits, tags)); });
}

template <class Describe>
zt_value* give_description(const Describe& describe) noexcept {
  zt_value* out = nullptr;
  error_api.release(guard([&] {
    const Value description = describe();
    out = description.is_null() ? nullptr : give(description);
  }));
  return out;
}

zt_value* describe_profile(const zt_job* job, zt_str id) noexcept {
  return give_description([&] { return vocabulary_of(job->context).describe(view(id)); });
}

zt_value* find_profile(const zt_job* job, zt_str format, zt_str alias) noexcept {
  return give_description(
      [&] { return vocabulary_of(job->context).describe_alias(view(format), view(alias)); });
}

}  // namespace

const zt_job_api job_api = {
    sizeof(zt_job_api), options,          limit,       enforce, tell, poll, in_parallel,
    read_json,          describe_profile, find_profile};

}  // namespace zt::bridge
