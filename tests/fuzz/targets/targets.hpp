// One fuzz target for each parser that we wrote.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace zt::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  // Where its parser is, as prefixes of paths with spaces between them.
  std::string_view sources;
  // Throws the library's or a plugin's error if it refuses the input.
  void (*parse)(std::string_view input);
  // Inputs that it accepts.
  Seeds (*seeds)();
};

std::span<const Target> targets();

// Why the input was refused, or nothing. Any other exception is a finding.
std::string run(const Target& target, std::string_view input);

extern const Target flax_target, zarr_folder_target, folders_target, archives_target;

extern const Target zt_target, cbor_target, origin_target, planes_target, gguf_target,
    safetensors_target, index_target, icechunk_target, flexbuffer_target, zarr_metadata_target,
    zarr_shards_target, pickle_target, npy_target, imatrix_target, onnx_target;

extern const Target pytorch_tar_target, distcp_target, ranks_target;

}  // namespace zt::fuzz
