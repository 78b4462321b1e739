#include "zt/sdk/plugin.hpp"

#include "planes/stream.hpp"

namespace zt::planes {
namespace {

std::unique_ptr<sdk::Encoder> begin(const sdk::Part& part, const sdk::Value& options) {
  return make_encoder(part.dtype, part.length, options["frame"].as_unsigned());
}

void describe(sdk::Plugin& plugin) {
  // At the default, a frame's stored bytes, planes and elements fit a core's second-level cache.
  plugin.add(sdk::Encoding{.id = "ztconvert.planes/1",
                           .options = {{"frame", ZT_OPTION_SIZE, "256KiB",
                                        "decoded bytes in a frame: whole KiB, up to 16MiB"}},
                           .begin = begin,
                           .open = open});
}

}  // namespace
}  // namespace zt::planes

ZT_PLUGIN("planes", ZT_VERSION, zt::planes::describe)
