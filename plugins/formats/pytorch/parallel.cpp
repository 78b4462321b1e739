// Megatron, fairscale and DeepSpeed leave a file for each rank, and only their own code knows how
// those fit together.
#include <algorithm>

#include "common/weight_names.hpp"
#include "pytorch/pytorch.hpp"

namespace zt::pytorch {
namespace {

using Names = std::vector<std::string>;

// The rank's number, perhaps with a second one after '_', lies between the two.
struct SliceName {
  std::string_view head;
  std::string_view tail;

  // Empty for another name.
  std::string_view rank_in(std::string_view name) const {
    if (name.size() <= head.size() + tail.size() || !name.starts_with(head) ||
        !name.ends_with(tail)) {
      return "";
    }
    name = name.substr(head.size(), name.size() - head.size() - tail.size());
    return name.find_first_not_of("0123456789_") == std::string_view::npos ? name : "";
  }
  bool is_later_rank(std::string_view name) const {
    return rank_in(name).find_first_not_of("0_") != std::string_view::npos;
  }
  Names among(Names names) const {
    std::erase_if(names, [&](const std::string& name) { return rank_in(name).empty(); });
    return names;
  }
};

constexpr SliceName rank_folder{"mp_rank_", "/"};
constexpr auto slice_names = std::to_array<SliceName>(
    {{"consolidated.", ".pth"}, {"mp_rank_", "_model_states.pt"}, rank_folder});

constexpr std::string_view latest_file = "latest";
constexpr std::string_view zero_rank = "zero_pp_rank_";

// Under ZeRO-1 and ZeRO-2 only the optimizer's files have such names.
bool is_zero_3_file(std::string_view name) {
  return name.starts_with(zero_rank) && name.ends_with("_model_states.pt");
}

// A run's file `latest` names the subfolder of its last checkpoint.
bool latest_is_zero_3(const sdk::Folder& folder, const Names& names) {
  if (std::ranges::count(names, latest_file) == 0) {
    return false;
  }
  const sdk::File file = folder.open(latest_file);
  const std::string text = common::StoredBytes{file, 0, file.length()}.text(0, 256);
  const std::string name = text.substr(0, text.find_first_of("\r\n"));
  return std::ranges::count(names, name + "/") != 0 &&
         std::ranges::any_of(folder.list(name), is_zero_3_file);
}

[[noreturn]] void refuse_zero_3() {
  sdk::fail(ZT_ERROR_UNSUPPORTED,
            "it is from DeepSpeed ZeRO-3, whose model files hold only "
            "placeholders; gather the weights from the optimizer's files with the zero_to_fp32.py "
            "that DeepSpeed saves in the run's folder, and convert what that writes");
}

bool is_whole_model(std::string_view name) {
  return name.find("pytorch_model") != std::string_view::npos && !name.ends_with('/');
}

// With its '/'.
std::string_view folder_name_of(const sdk::File& file) {
  const std::string_view path = file.url().substr(0, file.url().rfind('/') + 1);
  return path.size() < 2 ? "" : path.substr(path.rfind('/', path.size() - 2) + 1);
}

Names names_beside_folder(const sdk::Folder& folder) {
  try {
    return folder.list_parent();
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_UNSUPPORTED) {
      throw;
    }
    return {};
  }
}

}  // namespace

bool holds_parallel_run(const sdk::Folder& folder) {
  const Names names = names_in_folder(folder);
  return !rank_folder.among(names).empty() || latest_is_zero_3(folder, names);
}

std::string check_parallel_layout(const sdk::Input& input) {
  if (input.file) {
    if (is_zero_3_file(input.name) ||
        (input.name.find(zero_rank) != std::string::npos &&
         std::ranges::any_of(names_in_folder(input.folder), is_zero_3_file))) {
      refuse_zero_3();
    }
    return "";
  }
  const Names names = names_in_folder(input.folder);
  if (std::ranges::any_of(names, is_whole_model)) {
    return "";
  }
  if (std::ranges::any_of(names, is_zero_3_file) || latest_is_zero_3(input.folder, names)) {
    refuse_zero_3();
  }
  for (const SliceName& pattern : slice_names) {
    const Names slices = pattern.among(names);
    if (slices.size() > 1 || (!slices.empty() && pattern.is_later_rank(slices[0]))) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "it holds slices of a parallel model, ",
                sdk::quoted_list(slices, 8),
                ", which do not record how they fit together; merge them with the tools of the "
                "framework that wrote them, or name one file to take it as it is");
    }
  }
  const Names folders = rank_folder.among(names);
  if (folders.empty()) {
    return "";
  }
  const common::WeightNaming naming{{".pt", ".pth", ".ckpt"}, {"model_optim_rng"}};
  const Names inside = input.folder.list(folders[0].substr(0, folders[0].size() - 1));
  const common::WeightSet set =
      common::choose_weight_set(common::group_weight_files(inside, naming), "", naming);
  return set.files.size() == 1 ? folders[0] + set.files[0] : "";
}

void declare_other_slices(const sdk::Input& input, const sdk::File& file, std::string_view name,
                          const sdk::Catalog& catalog) {
  for (const SliceName& pattern : slice_names) {
    const bool is_folder = pattern.tail == rank_folder.tail;
    const std::string_view own = is_folder ? folder_name_of(file) : name;
    if (pattern.rank_in(own).empty()) {
      continue;
    }
    Names others = pattern.among(is_folder ? names_beside_folder(input.folder)
                                           : names_in_folder(input.folder));
    std::erase(others, own);
    if (!others.empty() || pattern.is_later_rank(own)) {
      catalog.add_loss("files", sdk::concat("the other slices of this parallel model",
                                            others.empty() ? "" : ", ", sdk::quoted_list(others, 8),
                                            ", which do not record how they fit together"));
    }
  }
}

}  // namespace zt::pytorch
