#include "safetensors/safetensors.hpp"

#include <algorithm>
#include <utility>

#include "common/refusals.hpp"
#include "common/shards.hpp"
#include "common/weight_names.hpp"
#include "safetensors/components.hpp"
#include "safetensors/dtypes.hpp"
#include "safetensors/file_plan.hpp"
#include "safetensors/format.hpp"
#include "safetensors/header_writer.hpp"
#include "safetensors/index.hpp"
#include "safetensors/shard_metadata.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::safetensors {
namespace {

using sdk::Value;

// The items of a tensor's hint.
constexpr std::size_t header_place = 1;
constexpr std::size_t index_place = 2;

// Tensors without a hinted position come last.
std::uint64_t place_of(const sdk::Tensor& tensor, std::size_t which) {
  return sdk::number_or(tensor.origin.item(which), UINT64_MAX);
}

// A stable sort that computes each key once, and compares keys that lie side by side.
template <class Item, class Key>
void sort_by(std::vector<Item>& items, const Key& key) {
  std::vector<std::pair<decltype(key(items[0])), std::size_t>> order;
  order.reserve(items.size());
  for (const Item& item : items) {
    order.emplace_back(key(item), order.size());
  }
  if (!std::is_sorted(order.begin(), order.end())) {
    std::sort(order.begin(), order.end());
    const std::vector<Item> unsorted = items;
    for (std::size_t i = 0; i < items.size(); ++i) {
      items[i] = unsorted[order[i].second];
    }
  }
}

class Planner {
 public:
  // `model` is that of `component`, if there is one.
  Planner(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output,
          const Component* component = nullptr)
      : job_(job),
        model_(model),
        output_(output),
        component_(component),
        plan_(plan_files(job, model, output)) {}

  void run() {
    name_dtypes();
    check_shard_values();
    if (!plan_.index.empty()) {
      place_index();
    }
    const auto metadata = spread_metadata(model_.attributes, plan_.hints);
    for (std::size_t file = 0; file < plan_.names.size(); ++file) {
      if (!keeps_order(plan_.cuts[file])) {
        sort_as_the_package_does(plan_.cuts[file]);
      }
      place_file(file, metadata[file]);
    }
  }

 private:
  void name_dtypes() {
    DTypes dtypes(job_);
    for (const sdk::Tensor& tensor : model_.tensors) {
      if (tensor.name == metadata_key) {
        common::refuse_tensor(tensor, {"rename", "__metadata__=NAME"},
                              "Safetensors reserves that name");
      }
      dtypes_.push_back(dtypes.name_of(tensor));
    }
  }

  void check_shard_values() const {
    const auto keys = conflicting_keys(model_.attributes, model_.origin[hint::files]);
    if (!plan_.restored && !keys.empty()) {
      output_.lose("attributes", "the later shards' own values of " + sdk::quoted_list(keys, 20));
    }
  }

  // A source without an entry had the package's order, or is several merged. One with an entry
  // keeps its own, unless that would misalign a tensor in a file that is cut anew.
  bool keeps_order(const std::vector<std::size_t>& tensors) const {
    return model_.homecoming && !model_.origin.is_null() && (plan_.restored || is_aligned(tensors));
  }

  bool is_aligned(const std::vector<std::size_t>& tensors) const {
    std::uint64_t offset = 0;
    return std::all_of(tensors.begin(), tensors.end(), [&](std::size_t position) {
      const sdk::Part& part = model_.tensors[position].parts.front();
      const std::uint64_t start = std::exchange(offset, offset + part.length);
      return part.length == 0 || start % sdk::dtypes.at(part.dtype).width == 0;
    });
  }

  void sort_as_the_package_does(std::vector<std::size_t>& tensors) const {
    sort_by(tensors, [&](std::size_t position) {
      const auto [rank, dtype, name] = sort_key(dtypes_[position], model_.tensors[position].name);
      return std::tuple(rank, std::string(dtype), std::string(name));
    });
  }

  std::size_t add_file(const std::string& name, std::uint64_t length) const {
    return output_.add_file(component_ != nullptr ? component_->folder + name : name, length);
  }

  void place_index() const {
    std::vector<std::tuple<std::uint64_t, std::string_view, std::size_t>> listed;
    Totals totals;
    for (std::size_t file = 0; file < plan_.cuts.size(); ++file) {
      for (const std::size_t position : plan_.cuts[file]) {
        const sdk::Tensor& tensor = model_.tensors[position];
        listed.emplace_back(plan_.restored ? place_of(tensor, index_place) : 0, tensor.name, file);
        totals.add(tensor);
      }
    }
    std::sort(listed.begin(), listed.end());
    Value::Entries weight_map;
    for (const auto& [position, name, file] : listed) {
      weight_map.emplace_back(name, Value::text(plan_.names[file]));
    }
    const std::string text = serialize_index(job_, weight_map, totals, model_.origin[hint::index]);
    output_.place_bytes(add_file(plan_.index, text.size()), 0, sdk::as_bytes(text));
  }

  std::string header_of(std::size_t file, const Value::Entries& metadata,
                        std::vector<HeaderEntry> entries) const {
    if (plan_.restored) {
      sort_by(entries,
              [](const HeaderEntry& entry) { return place_of(*entry.tensor, header_place); });
    }
    std::string header = serialize_header(metadata, entries, plan_.hints[file]);
    if (header.size() - length_bytes > largest_header) {
      sdk::fail(sdk::Remedy{"max_shard_size", "SIZE"}, ZT_ERROR_UNSUPPORTED,
                "the header would have ", header.size() - length_bytes,
                " bytes, and Safetensors allows ", largest_header,
                "; write to a folder, unset large attributes, or cut it into shards");
    }
    return header;
  }

  void place_file(std::size_t file, const Value::Entries& metadata) const {
    const std::vector<std::size_t>& tensors = plan_.cuts[file];
    std::vector<HeaderEntry> entries;
    sdk::Checked size = 0;
    for (const std::size_t position : tensors) {
      entries.push_back({&model_.tensors[position], dtypes_[position], size.value_or(0)});
      size = sdk::checked_add(size, model_.tensors[position].parts.front().length);
    }
    const std::string header = header_of(file, metadata, entries);
    size = sdk::checked_add(size, header.size());
    if (!size) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the size of the output overflows 64 bits");
    }
    const std::size_t handle = add_file(plan_.names[file], *size);
    output_.place_bytes(handle, 0, sdk::as_bytes(header));
    for (std::size_t i = 0; i < entries.size(); ++i) {
      output_.place_part(handle, header.size() + entries[i].begin,
                         component_ != nullptr ? component_->positions[tensors[i]] : tensors[i]);
    }
  }

  sdk::Job job_;
  const sdk::Model& model_;
  sdk::Output output_;
  const Component* component_;
  FilePlan plan_;
  std::vector<std::string> dtypes_;  // for each tensor
};

void plan(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  if (!has_components(model)) {
    Planner(job, model, output).run();
  } else if (!output.name().empty()) {
    Planner(job, with_component_note(model), output).run();
  } else {
    for (const Component& component : split_components(model)) {
      Planner(job, component.model, output, &component).run();
    }
  }
}

}  // namespace

sdk::Sink sink() {
  return {.name = "safetensors",
          .extensions = {".safetensors", ".sft"},
          .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_KEY_ORDER,
          .shards = true,
          .default_attributes = R"({"format":"pt"})",
          .plan = plan,
          .parse_name = common::parse_weight_name};
}

}  // namespace zt::safetensors
