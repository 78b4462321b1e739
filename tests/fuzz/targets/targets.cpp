#include "fuzz/targets/targets.hpp"

#include <array>

#include "fuzz/targets/harness.hpp"

namespace zt::fuzz {

std::span<const Target> targets() {
  static const std::array all = {
      zt_target,          cbor_target,          origin_target,      planes_target,
      gguf_target,        safetensors_target,   index_target,       icechunk_target,
      flexbuffer_target,  zarr_metadata_target, zarr_shards_target, pickle_target,
      pytorch_tar_target, distcp_target,        ranks_target,       npy_target,
      imatrix_target,     onnx_target,          flax_target,        zarr_folder_target,
      folders_target,     archives_target};
  return all;
}

std::string run(const Target& target, std::string_view input) {
  return refusal_of([&] { target.parse(input); });
}

}  // namespace zt::fuzz
