#include "safetensors/rank_slices.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/shards.hpp"
#include "common/slices.hpp"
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
  const auto found =
      std::ranges::find(header.metadata, offsets_key, &Value::Entries::value_type::first);
  return found == header.metadata.end() ? Value() : job.parse_json(found->second.as_text());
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

// A rank that had nothing to write has no file either.
std::vector<std::string> absent_files(const std::vector<std::string>& names) {
  std::set<std::uint64_t> ranks;
  std::ranges::transform(names, std::inserter(ranks, ranks.end()), rank_in);
  std::vector<std::string> absent;
  for (std::uint64_t rank = 1; rank < *ranks.rbegin(); ++rank) {
    const std::string number = std::to_string(rank);
    if (!ranks.contains(rank)) {
      absent.push_back(sdk::concat(name_start, std::string(rank_digits - number.size(), '0'),
                                   number, names.back().substr(name_start.size() + rank_digits)));
    }
  }
  return absent;
}

class SliceSet {
 public:
  explicit SliceSet(const sdk::Job& job) : job_(job), dtypes_(job) {}

  void read(const sdk::File& file) {
    Header header = parse_header(job_, file, dtypes_);
    const Value offsets = offsets_in(job_, header);
    for (sdk::Tensor& tensor : header.tensors) {
      std::vector<common::Slice>& known = slices_[tensor.name];
      job_.check_limit(ZT_LIMIT_TENSORS, slices_.size(), "the checkpoint");
      known.push_back({start_of(offsets, tensor), std::move(tensor)});
    }
    for (const auto& [key, value] : header.metadata) {
      if (key != offsets_key && key != version_key &&
          metadata_.try_emplace(key, value).first->second != value) {
        sdk::fail(ZT_ERROR_MALFORMED, "its metadata '", key,
                  "' differs from another rank's, so they are not from one checkpoint");
      }
    }
  }

  bool has_cut_tensor() const {
    return std::ranges::any_of(slices_, [](const auto& named) { return named.second.size() > 1; });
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
  for (const std::string& name : names) {
    const sdk::File& file = checkpoint.files.emplace_back(input.folder.open(name));
    sdk::in_file(file, [&] { set.read(file); });
  }
  const std::vector<std::string> absent = absent_files(names);
  // Where each rank has every tensor, those that write nothing are the last.
  if (!absent.empty() && set.has_cut_tensor()) {
    job.warn("the folder has no ", sdk::quoted_list(absent, 20),
             ", as when a rank has nothing to write");
  } else if (!absent.empty()) {
    catalog.add_loss("tensors", sdk::concat("any tensors that only ", sdk::quoted_list(absent, 20),
                                            " had, which the folder lacks"));
  }
  set.add_tensors(catalog, absent);
  checkpoint.attributes = set.attributes();
  catalog.describe(checkpoint);
  return true;
}

void refuse_renamed_slices(const sdk::Job& job, const sdk::File& file, const Header& header) {
  sdk::in_file(file, [&] {
    const Value offsets = reads_one_file(job) ? Value() : offsets_in(job, header);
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
