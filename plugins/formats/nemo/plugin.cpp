// NeMo's .nemo: a tar archive of a PyTorch file, a config and tokenizers.
#include "zt/sdk/plugin.hpp"

#include "common/archive_member.hpp"
#include "common/single_file.hpp"
#include "common/tar.hpp"

namespace zt::nemo {
namespace {

constexpr std::string_view weights_name = "model_weights.ckpt";

// A large model has a folder of them for each rank, or one for a distributed checkpoint.
bool is_in_weights_folder(const common::TarMember& member) {
  return member.name.ends_with(sdk::concat("/", weights_name)) ||
         member.name.starts_with("model_weights/");
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  std::vector<common::TarMember> members = common::tar_members(job, common::file_of(input));
  if (const auto further = std::ranges::find_if(members, is_in_weights_folder);
      further != members.end()) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "it has weights in a folder, such as '", further->name,
              "'; unpack it first, and name that folder");
  }
  common::describe_archive(catalog, std::move(members), weights_name);
}

bool probe(const sdk::Job& job, const sdk::Input& input) {
  return input.file && std::ranges::count(common::tar_members(job, input.file), weights_name,
                                          &common::TarMember::name) != 0;
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Provider{.name = "nemo",
                           .extensions = {".nemo"},
                           .magics = {{common::tar_magic, common::tar_magic_offset}},
                           .probe = probe,
                           .open = open,
                           .container = true});
}

}  // namespace
}  // namespace zt::nemo

ZT_PLUGIN("nemo", ZT_VERSION, zt::nemo::describe)
