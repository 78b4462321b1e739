#include "safetensors/rank_slices.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/shards.hpp"
#include "common/slices.hpp"
#include "common/weight_names.hpp"
#include "safetensors/format.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::safetensors {
namespace {

using common::Extents;
using sdk::Value;

constexpr std::string_view offsets_key = "DCP_SHARDING_INFO";
constexpr std::string_view version_key = "DCP_VERSION";
constexpr std::string_view name_start = "shard-";
constexpr std::size_t rank_digits = 5;

// They count from 1. 0 for any other name.
std::uint64_t rank_in(std::string_view name) {
  const std::size_t end = name_start.size() + rank_digits;
  const bool fits = name.starts_with(name_start) && common::has_suffix(name, extension) &&
                    name.find_first_not_of("0123456789", name_start.size()) == end &&
                    name.substr(end).starts_with("-model-");
  return fits ? std::stoull(std::string(name.substr(name_start.size(), rank_digits))) : 0;
}

bool reads_one_file(const sdk::Job& job) { return sdk::text_or(job.option("shards"), "") == "one"; }

// In a folder, a model that was consolidated beside its slices comes first.
std::vector<std::string> slice_files(const sdk::Job& job, const sdk::Input& input) {
  std::vector<std::string> names;
  if (input.file && (rank_in(input.name) == 0 || reads_one_file(job))) {
    return names;
  }
  try {
    names = input.folder.list();
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_UNSUPPORTED || input.file) {
      throw;
    }
  }
  const auto is_whole_model = [](const std::string& name) {
    return name.starts_with("model") && common::has_suffix(name, extension);
  };
  if (!input.file && std::ranges::any_of(names, is_whole_model)) {
    return {};
  }
  std::erase_if(names, [](const std::string& name) { return rank_in(name) == 0; });
  return names;
}

// Null if the file has none.
Value offsets_in(const sdk::Job& job, const Header& header) {
  const Value text = header.metadata[offsets_key];
  return text.is_null() ? Value() : job.parse_json(text.as_text());
}

Extents start_of(const Value& offsets, const sdk::Tensor& tensor) {
  const Value list = offsets[tensor.name]["saved_offsets"];
  if (!list.is_array() || list.size() != tensor.shape.size()) {
    sdk::fail_tensor(tensor.name, ZT_ERROR_MALFORMED, "the metadata ", offsets_key,
                     " has no offset for each of its dimensions");
  }
  Extents start;
  for (std::size_t d = 0; d < list.size(); ++d) {
    start.push_back(list.item(d).as_unsigned("a slice's offset"));
  }
  return start;
}

// The files record no whole shape, so it is as far as the slices reach.
Extents extent_of(const std::vector<common::Slice>& slices) {
  Extents shape(slices[0].start.size());
  for (const auto& [start, tensor] : slices) {
    for (std::size_t d = 0; d < std::min(shape.size(), start.size()); ++d) {
      const std::uint64_t end = sdk::checked_add(start[d], tensor.shape[d]).value_or(0);
      shape[d] = std::max(shape[d], tensor.shape[d] == 0 ? 0 : end);
    }
  }
  return shape;
}

// The files of all ranks for one share of the tensors: shard-*-model-00002-of-00003.safetensors.
struct Bucket {
  std::set<std::uint64_t> ranks;
  bool is_cut = false;  // a tensor is in several of them
};

// A rank that had nothing to write has no file either, so not every absence is a loss.
struct AbsentFiles {
  static constexpr std::size_t most_listed = 1000;

  void add(std::string name, bool is_doubtful) {
    if (is_doubtful && doubtful.size() < most_listed) {
      doubtful.push_back(name);
    }
    if (all.size() < most_listed) {
      all.push_back(std::move(name));
    }
  }

  std::vector<std::string> all;
  std::vector<std::string> doubtful;
};

// By the end of their names.
using Buckets = std::map<std::string, Bucket>;

AbsentFiles absent_files(const Buckets& buckets, std::uint64_t last_rank) {
  const bool any_is_cut =
      std::ranges::any_of(buckets, [](const auto& named) { return named.second.is_cut; });
  AbsentFiles absent;
  for (const auto& [ending, bucket] : buckets) {
    for (std::uint64_t rank = 1;
         rank <= last_rank && absent.doubtful.size() < AbsentFiles::most_listed; ++rank) {
      // An earlier rank's slice would leave a gap, but the last one's only a shorter tensor.
      const bool is_doubtful = rank < *bucket.ranks.rbegin() ? !any_is_cut : bucket.is_cut;
      if (!bucket.ranks.contains(rank) &&
          (is_doubtful || absent.all.size() < AbsentFiles::most_listed)) {
        const std::string number = std::to_string(rank);
        absent.add(
            sdk::concat(name_start, std::string(rank_digits - number.size(), '0'), number, ending),
            is_doubtful);
      }
    }
  }
  const std::optional<common::ShardName> first = common::ShardName::parse(buckets.begin()->first);
  for (std::uint64_t number = 1; first && number <= std::min(first->count, common::most_shards);
       ++number) {
    if (!buckets.contains(first->file_name(number))) {
      absent.add(sdk::concat(name_start, "*", first->file_name(number)), true);
    }
  }
  return absent;
}

class SliceSet {
 public:
  explicit SliceSet(const sdk::Job& job) : job_(job), dtypes_(job) {}

  void read(const sdk::File& file, Bucket& bucket) {
    Header header = parse_header(job_, file, dtypes_);
    const Value offsets = offsets_in(job_, header);
    for (sdk::Tensor& tensor : header.tensors) {
      std::vector<common::Slice>& known = slices_[tensor.name];
      job_.check_limit(ZT_LIMIT_TENSORS, slices_.size(), "the checkpoint");
      bucket.is_cut = bucket.is_cut || !known.empty();
      known.push_back({start_of(offsets, tensor), std::move(tensor)});
    }
    for (const auto& [key, value] : sdk::entries_of(header.metadata)) {
      if (key != offsets_key && key != version_key &&
          metadata_.try_emplace(key, value).first->second != value) {
        sdk::fail(ZT_ERROR_MALFORMED, "its metadata '", key,
                  "' differs from another rank's, so they are not from one checkpoint");
      }
    }
  }

  void add_tensors(const sdk::Catalog& catalog, const std::vector<std::string>& absent) {
    for (auto& named : slices_) {
      sdk::in_tensor(named.first, [&] {
        const Extents shape = extent_of(named.second);
        const std::optional<sdk::Tensor> whole =
            common::join_slices(shape, std::move(named.second));
        if (!whole) {
          sdk::fail(ZT_ERROR_NOT_FOUND, "its slices leave a gap, so the checkpoint lacks ",
                    absent.empty() ? "a rank's file" : sdk::quoted_list(absent, 20));
        }
        catalog.add(*whole);
      });
    }
  }

  Value attributes() const { return Value::map({metadata_.begin(), metadata_.end()}); }

 private:
  sdk::Job job_;
  DTypes dtypes_;
  std::map<std::string, std::vector<common::Slice>> slices_;
  std::map<std::string, Value> metadata_;
};

}  // namespace

bool open_rank_slices(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const std::vector<std::string> names = slice_files(job, input);
  if (names.empty()) {
    return false;
  }
  sdk::Checkpoint checkpoint{.kind = ZT_SOURCE_SHARDED};
  SliceSet set(job);
  Buckets buckets;
  std::uint64_t last_rank = 0;
  for (const std::string& name : names) {
    Bucket& bucket = buckets[name.substr(name_start.size() + rank_digits)];
    bucket.ranks.insert(rank_in(name));
    last_rank = std::max(last_rank, rank_in(name));
    const sdk::File& file = checkpoint.files.emplace_back(input.folder.open(name));
    sdk::in_file(file, [&] { set.read(file, bucket); });
  }
  const AbsentFiles absent = absent_files(buckets, last_rank);
  set.add_tensors(catalog, absent.all);
  if (!absent.doubtful.empty()) {
    catalog.add_loss("tensors", sdk::concat("any tensors or last slices that only ",
                                            sdk::quoted_list(absent.doubtful, 20),
                                            " had, which the folder lacks"));
  } else if (!absent.all.empty()) {
    job.warn("the folder has no ", sdk::quoted_list(absent.all, 20),
             ", as when a rank has nothing to write");
  }
  checkpoint.attributes = set.attributes();
  catalog.describe(checkpoint);
  return true;
}

void refuse_renamed_slices(const sdk::Job& job, const sdk::File& file, const Header& header) {
  sdk::in_file(file, [&] {
    const Value offsets = reads_one_file(job) ? Value() : offsets_in(job, header);
    if (offsets.is_null()) {
      return;
    }
    for (const sdk::Tensor& tensor : header.tensors) {
      const Value start = offsets[tensor.name]["saved_offsets"];
      for (std::size_t d = 0; d < start.size(); ++d) {
        if (sdk::number_or(start.item(d), 0) != 0) {
          sdk::fail(sdk::Remedy{"input_options", "shards=one"}, ZT_ERROR_INVALID_INPUT, "its '",
                    tensor.name,
                    "' is one rank's slice; give all the ranks' files their names, "
                    "shard-NNNNN-model-*.safetensors, or read this one alone");
        }
      }
    }
  });
}

}  // namespace zt::safetensors
