#include "bridge/services.hpp"

namespace zt::bridge {
namespace {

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

void release_error(zt_error* error) noexcept { std::default_delete<zt_error>()(error); }

}  // namespace

const zt_error_api error_api = {sizeof(zt_error_api), make_error, view_error, release_error};

}  // namespace zt::bridge
