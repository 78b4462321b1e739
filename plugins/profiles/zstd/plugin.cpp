#include "zt/sdk/plugin.hpp"

#include "zstd/seekable.hpp"

namespace zt::zstd {
namespace {

std::unique_ptr<sdk::Encoder> begin(const sdk::Part& part, const sdk::Value& options) {
  return make_encoder(part.length, options["level"].as_signed(), options["frame"].as_unsigned());
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Encoding{
      .id = "zt.zstd-seekable/1",
      .options = {{"level", ZT_OPTION_INTEGER, "3", "zstd's level: higher is smaller and slower"},
                  {"frame", ZT_OPTION_SIZE, "1MiB", "decoded bytes in a frame, 1KiB to 16MiB"}},
      .begin = begin,
      .open = open});
}

}  // namespace
}  // namespace zt::zstd

ZT_PLUGIN("zstd", ZT_VERSION, zt::zstd::describe)
