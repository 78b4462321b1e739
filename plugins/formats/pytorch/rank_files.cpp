// Each rank saves its own state dict, whose DTensors say where their slices lie.
#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "common/single_file.hpp"
#include "common/slices.hpp"
#include "common/weight_names.hpp"
#include "pytorch/pytorch.hpp"

namespace zt::pytorch {
namespace {

using common::Extents;

constexpr std::string_view size_mark = "_world_size_";
constexpr std::string_view rank_mark = "_rank_";
constexpr std::string_view usual_head = "model";

bool take_number(std::string_view& rest, std::string_view mark, std::uint64_t& number) {
  if (!rest.starts_with(mark)) {
    return false;
  }
  const auto [end, error] =
      std::from_chars(rest.data() + mark.size(), rest.data() + rest.size(), number);
  rest.remove_prefix(end - rest.data());
  return error == std::errc();
}

// HEAD_world_size_W_rank_RTAIL
struct RankSet {
  static std::optional<RankSet> of(std::string_view name) {
    RankSet set{std::string(name.substr(0, name.rfind(size_mark)))};
    std::string_view rest = name.substr(set.head.size());
    std::uint64_t rank = 0;
    if (!take_number(rest, size_mark, set.size) || !take_number(rest, rank_mark, rank) ||
        rank >= set.size || set.size > common::most_shards || (rest != ".pt" && rest != ".pth")) {
      return std::nullopt;
    }
    set.tail = rest;
    return set.file_name(rank) == name ? std::optional(set) : std::nullopt;
  }
  std::string file_name(std::uint64_t rank) const {
    return sdk::concat(head, size_mark, size, rank_mark, rank, tail);
  }
  auto operator<=>(const RankSet&) const = default;

  std::string head;
  std::uint64_t size = 0;
  std::string tail{};
};

// A folder has the optimizer's set too.
std::optional<RankSet> set_in_folder(const sdk::Folder& folder) {
  std::set<RankSet> sets;
  for (const std::string& name : names_in_folder(folder)) {
    if (name.starts_with("pytorch_model")) {
      return std::nullopt;
    }
    if (const std::optional<RankSet> set = RankSet::of(name)) {
      sets.insert(*set);
    }
  }
  if (std::ranges::count(sets, usual_head, &RankSet::head) != 0) {
    std::erase_if(sets, [](const RankSet& set) { return set.head != usual_head; });
  }
  if (sets.size() > 1) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "the folder holds several sets of files, such as '",
              sets.begin()->file_name(0), "' and '", sets.rbegin()->file_name(0),
              "'; name a file of one");
  }
  return sets.empty() ? std::nullopt : std::optional(*sets.begin());
}

class Gatherer {
 public:
  explicit Gatherer(const sdk::Job& job) : job_(job) {}

  // 0 if there is no DTensor.
  std::uint64_t largest_mesh() const { return largest_mesh_; }

  void read(const sdk::File& file, const std::string& lone_name) {
    const auto add_whole = [&](sdk::Tensor tensor) {
      const pickle::Placement all{tensor.shape, Extents(tensor.shape.size()), tensor.shape};
      add(std::move(tensor), all);
    };
    const auto add_slice = [&](sdk::Tensor tensor, const pickle::Placement& placement) {
      largest_mesh_ = std::max(largest_mesh_, placement.ranks);
      add(std::move(tensor), placement);
    };
    const pickle::SavedFile saved = pickle::read_saved_file(job_, {file, 0, file.length()});
    merge(pickle::flatten(job_, saved, {lone_name, false, add_whole, add_slice}));
  }

  void add_tensors(const sdk::Catalog& catalog, const std::vector<std::string>& missing) {
    for (const std::string& name : all_.tensor_names) {
      sdk::in_tensor(name, [&] {
        Whole& whole = tensors_.at(name);
        const std::optional<sdk::Tensor> tensor =
            common::join_slices(whole.shape, std::move(whole.slices));
        if (!tensor && missing.empty()) {
          sdk::fail(ZT_ERROR_MALFORMED,
                    "its slices leave a gap, so the ranks' files are not from one checkpoint");
        }
        if (!tensor) {
          sdk::fail(ZT_ERROR_NOT_FOUND, "no file has one of its slices: the checkpoint lacks ",
                    sdk::quoted_list(missing, 20),
                    "; download what is missing into the same folder");
        }
        catalog.add(*tensor);
      });
    }
  }

  // Gives the attributes.
  sdk::Value declare_losses(const sdk::Catalog& catalog) const {
    all_.declare_losses(catalog);
    if (!disputed_.empty()) {
      catalog.add_loss("attributes",
                       "the later ranks' own values of " +
                           sdk::quoted_list({disputed_.begin(), disputed_.end()}, 20));
    }
    return all_.attribute_map();
  }

 private:
  struct Whole {
    Extents shape;
    std::vector<common::Slice> slices{};
  };

  void add(sdk::Tensor tensor, const pickle::Placement& placement) {
    const auto [found, is_new] = tensors_.try_emplace(tensor.name, Whole{placement.whole});
    job_.check_limit(ZT_LIMIT_TENSORS, tensors_.size(), "the checkpoint");
    if (is_new) {
      all_.tensor_names.push_back(tensor.name);
    } else if (found->second.shape != placement.whole) {
      sdk::fail(ZT_ERROR_MALFORMED,
                "another rank gives it another shape, and no placement says why");
    }
    if (tensor.shape != placement.shape &&
        (sdk::element_count(tensor.shape) != 0 || sdk::element_count(placement.shape) != 0)) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "its slice has another shape than its placements give");
    }
    found->second.slices.push_back({placement.start, std::move(tensor)});
  }

  // What several ranks have counts once.
  void merge(const pickle::Contents& rank) {
    all_.append(job_, {.unfolded_bytes = rank.unfolded_bytes});
    for (const auto& [name, value] : rank.attributes) {
      const auto [known, is_new] = values_.try_emplace(name, value);
      if (is_new) {
        all_.attributes.emplace_back(name, value);
      } else if (known->second != value) {
        disputed_.insert(name);
      }
    }
    using pickle::Contents;
    for (const auto list : {&Contents::modules, &Contents::unknown, &Contents::lost_tensors}) {
      std::ranges::copy_if(rank.*list, std::back_inserter(all_.*list),
                           [&](const std::string& loss) { return losses_.insert(loss).second; });
    }
  }

  sdk::Job job_;
  std::unordered_map<std::string, Whole> tensors_;
  std::uint64_t largest_mesh_ = 0;
  pickle::Contents all_;
  std::unordered_map<std::string, sdk::Value> values_;
  std::set<std::string> disputed_;
  std::set<std::string> losses_;
};

}  // namespace

bool open_rank_files(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const std::optional<RankSet> set =
      input.file ? RankSet::of(input.name) : set_in_folder(input.folder);
  if (!set || (input.file && job.option("shards").as_text() == "one")) {
    return false;
  }
  sdk::Checkpoint checkpoint{.kind = ZT_SOURCE_SHARDED, .views = true};
  std::vector<std::string> missing;
  Gatherer gatherer(job);
  for (std::uint64_t rank = 0; rank < set->size; ++rank) {
    const std::string name = set->file_name(rank);
    if (const sdk::File file = name == input.name ? input.file : input.folder.find(name)) {
      sdk::in_file(checkpoint.files.emplace_back(file), [&] { gatherer.read(file, set->head); });
    } else {
      missing.push_back(name);
    }
  }
  if (gatherer.largest_mesh() == 0 && set->size > 1) {
    sdk::fail(sdk::Remedy{"input_options", "shards=one"}, ZT_ERROR_UNSUPPORTED,
              "it holds the state of ", set->size,
              " parallel ranks, with no DTensors to record how ",
              "that fits together; each file can only be named and read alone");
  }
  gatherer.add_tensors(catalog, missing);
  // Each stage of a pipeline has its own tensors, on a mesh of its own ranks.
  if (!missing.empty() && gatherer.largest_mesh() < set->size) {
    catalog.add_loss("tensors", sdk::concat("any tensors that only ", sdk::quoted_list(missing, 20),
                                            " had, which the folder lacks"));
  } else if (!missing.empty()) {
    job.warn("the checkpoint lacks ", sdk::quoted_list(missing, 20),
             "; the other ranks have a copy of each slice");
  }
  checkpoint.attributes = gatherer.declare_losses(catalog);
  catalog.describe(checkpoint);
  return true;
}

}  // namespace zt::pytorch
