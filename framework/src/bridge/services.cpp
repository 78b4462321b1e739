// The table itself, and the services of errors and jobs.

#include "base/value.hpp"
#include "profiles/rules.hpp"
#include "store/url.hpp"

namespace zt::bridge {
namespace {

constexpr zt_host host = {sizeof(zt_host), ZT_ABI_MAJOR, &error_api,  &value_api,  &job_api,
                          &file_api,       &catalog_api, &output_api, &source_api, &edit_api};

static_assert(static_cast<zt_error_kind>(ErrorKind::Plugin) == ZT_ERROR_PLUGIN,
              "ErrorKind follows zt_error_kind");

zt_error* make_error(const zt_error_info* theirs) noexcept {
  return guard([&] {
    const zt_error_info info = read_struct(theirs);
    const bool known = info.kind >= ZT_ERROR_MALFORMED && info.kind <= ZT_ERROR_PLUGIN;
    Error error = Error(known ? static_cast<ErrorKind>(info.kind) : ErrorKind::Plugin,
                        std::string(view(info.cause)), std::string(view(info.rule)))
                      .in_file(view(info.path))
                      .in_tensor(view(info.tensor));
    if (info.option.size != 0) {
      error = error.with_remedy(std::string(view(info.option)), std::string(view(info.value)));
    }
    throw info.has_offset ? error.at_offset(info.offset) : Error(error);
  });
}

void view_error(const zt_error* handle, zt_error_info* out) noexcept {
  const Error& error = handle->error;
  zt_error_info info{};
  info.kind = static_cast<zt_error_kind>(error.kind());
  info.cause = str(error.cause());
  info.rule = str(error.rule());
  info.path = str(error.path());
  info.tensor = str(error.tensor());
  info.option = str(error.option());
  info.value = str(error.value());
  info.has_offset = error.offset().has_value();
  info.offset = error.offset().value_or(0);
  write_struct(out, info);
}

// By zt_limit. A limit of a later version is no limit here.
constexpr std::array<Limit, ZT_LIMIT_DECODED_BYTES + 1> limits = {
    &Limits::tensors,        &Limits::keys, &Limits::string_bytes, &Limits::array_items,
    &Limits::metadata_bytes, &Limits::rank, &Limits::depth,        &Limits::decoded_bytes};

const zt_value* options(const zt_job* job) noexcept { return &job->options; }

std::uint64_t limit(const zt_job* job, zt_limit which) {
  return which < limits.size() ? limit_of(job->context.limits, limits.at(which)) : UINT64_MAX;
}

void enforce(const zt_job* job, zt_limit which, std::uint64_t amount, zt_str what) {
  if (which < limits.size()) {
    check_limit(job->context.limits, limits.at(which), amount, view(what));
  }
}

// The slot cannot fail, so what the user's callback throws ends here.
void tell(const zt_job* job, zt_str message) noexcept {
  error_api.release(guard([&] { warn(job->context, view(message)); }));
}

void poll(const zt_job* job) { check_cancelled(job->context); }

void check_url(const zt_job* job, zt_str url) {
  require_allowed(job->context.allowed_urls, view(url));
}

void in_parallel(const zt_job* job, std::size_t count, zt_error* (*body)(void*, std::size_t),
                 void* self) {
  parallel_for(job->context, count, [&](std::size_t index) { check(body(self, index)); });
}

void read_json(const zt_job* job, zt_str text, zt_json_flags flags, zt_value** out) {
  const JsonTags tags = (flags & ZT_JSON_TAGGED) != 0 ? JsonTags::Exact : JsonTags::None;
  *out = give(parse_json(view(text), job->context.limits, tags));
}

// `Describe` is a method of Vocabulary.
template <auto Describe, class... Names>
zt_value* describe_profile(const zt_job* job, Names... names) noexcept {
  zt_value* out = nullptr;
  error_api.release(guard([&] {
    const Value description = std::invoke(Describe, vocabulary_of(job->context), view(names)...);
    out = description.is_null() ? nullptr : give(description);
  }));
  return out;
}

void list_parts(const zt_job* job, zt_str layout, const std::uint64_t* shape, std::size_t rank,
                const zt_value* attributes, zt_value** out) {
  const TensorInfo tensor{
      "", {shape, shape + rank}, std::string(view(layout)), value_of(attributes)};
  *out =
      give(map_to_array(describe_parts(vocabulary_of(job->context), tensor), [](const auto& part) {
        return Value::map({{"name", part.name},
                           {"dtype", to_string(part.dtype)},
                           {"type", part.type},
                           {"length", Value::integer(part.length)}});
      }));
}

}  // namespace

const zt_host* host_services() { return &host; }

const zt_error_api error_api = {sizeof(zt_error_api), make_error, view_error, release_handle};

const zt_job_api job_api = {sizeof(zt_job_api),
                            options,
                            limit,
                            guarded<enforce>,
                            tell,
                            guarded<poll>,
                            guarded<in_parallel>,
                            guarded<read_json>,
                            describe_profile<&Vocabulary::describe>,
                            describe_profile<&Vocabulary::describe_alias>,
                            guarded<list_parts>,
                            guarded<check_url>};

}  // namespace zt::bridge
