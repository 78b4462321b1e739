// The table itself, errors, jobs, and the services that only pass a call on to its handle.
#include "bridge/services.hpp"

#include "base/containers.hpp"
#include "base/context.hpp"
#include "base/json.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace zt::bridge {
namespace {

Loss loss_of(zt_str kind, zt_str what) {
  return {std::string(view(kind)), std::string(view(what))};
}

zt_error* stream(zt_output* output, const zt_stream_item* const* items, std::size_t count,
                 bool in_order, zt_piece_callback callback, void* self) noexcept {
  return guard([&] {
    const auto ours = map_to_vector(std::span(items, count), read_struct<zt_stream_item>);
    output->stream(ours, in_order, [&](std::size_t item, std::uint64_t offset, ByteSpan bytes) {
      check(callback(self, item, offset, str(as_text(bytes))));
    });
  });
}

constexpr zt_catalog_api catalog_api = {
    .size = sizeof(zt_catalog_api),
    .describe =
        [](zt_catalog* catalog, const zt_checkpoint* checkpoint) {
          return guard([&] { catalog->describe(read_struct(checkpoint)); });
        },
    .add_tensor =
        [](zt_catalog* catalog, const zt_tensor* tensor) {
          return guard([&] { catalog->add_tensor(tensor); });
        },
    .add_loss = [](zt_catalog* catalog, zt_str kind,
                   zt_str what) { return guard([&] { catalog->add_loss(loss_of(kind, what)); }); },
};

constexpr zt_output_api output_api = {
    .size = sizeof(zt_output_api),
    .add_file =
        [](zt_output* output, zt_str name, std::uint64_t length, std::size_t* file) {
          return guard([&] { *file = output->add_file(view(name), length); });
        },
    .place_bytes =
        [](zt_output* output, std::size_t file, std::uint64_t offset, zt_str bytes) {
          return guard([&] { output->place_bytes(file, offset, view(bytes)); });
        },
    .place_part =
        [](zt_output* output, std::size_t file, std::uint64_t offset, std::size_t tensor,
           std::size_t part) {
          return guard([&] { output->place_part(file, offset, tensor, part); });
        },
    .lose = [](zt_output* output, zt_str kind,
               zt_str what) { return guard([&] { output->lose(loss_of(kind, what)); }); },
    .stream = stream,
    .append =
        [](zt_output* output, std::size_t file, zt_str bytes) {
          return guard([&] { output->append(file, as_bytes(view(bytes))); });
        },
};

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

const zt_host* host_services() { return &host; }

const zt_error_api error_api = {sizeof(zt_error_api), make_error, view_error, release_handle};

const zt_job_api job_api = {
    sizeof(zt_job_api), options,          limit,       enforce, tell, poll, in_parallel,
    read_json,          describe_profile, find_profile};

}  // namespace zt::bridge
