// Adds the kernels to the gguf.* layouts, whose descriptors are in the registry.
#include "zt/sdk/plugin.hpp"

#include <map>

#include "ggml/kernels.hpp"

namespace zt::ggml {
namespace {

std::string id_of(std::string_view type) { return "gguf." + std::string(type) + "/1"; }

std::map<std::string, sdk::Layout> layouts_by_id() {
  std::map<std::string, sdk::Layout> layouts;
  for (const Decoder& decoder : decoders()) {
    layouts[id_of(decoder.type)].dequantize_blocks = decoder.run;
  }
  for (const Encoder& encoder : encoders()) {
    sdk::Layout& layout = layouts[id_of(encoder.type)];
    layout.quantize_blocks = encoder.run;
    layout.quantize_blocks_weighted = encoder.weighted;
    layout.quantize_rows_weighted = encoder.weighted_rows;
  }
  return layouts;
}

void describe(sdk::Plugin& plugin) {
  static const auto layouts = layouts_by_id();  // The host borrows the ids.
  for (const auto& [id, code] : layouts) {
    sdk::Layout layout = code;
    layout.id = id.c_str();
    plugin.add(layout);
  }
}

}  // namespace
}  // namespace zt::ggml

ZT_PLUGIN("ggml", ZT_VERSION, zt::ggml::describe)
