#include "safetensors/safetensors.hpp"

#include <algorithm>
#include <unordered_map>

#include "common/joined_files.hpp"
#include "safetensors/components.hpp"
#include "safetensors/format.hpp"
#include "safetensors/header.hpp"
#include "safetensors/index.hpp"
#include "safetensors/rank_slices.hpp"
#include "safetensors/shard_metadata.hpp"
#include "zt/sdk/hints.hpp"
#include "zt/sdk/host.hpp"

namespace zt::safetensors {
namespace {

using common::WeightFiles;
using sdk::Value;

common::WeightNaming naming() {
  return {{extension}, {"model", "diffusion_pytorch_model", "adapter_model"}};
}

std::vector<Header> read_headers(const sdk::Job& job, const WeightFiles& weights) {
  DTypes dtypes(job);
  std::vector<Header> headers;
  std::vector<std::vector<std::string>> held;
  std::uint64_t total = 0;
  for (const sdk::File& file : weights.files) {
    const Header& header = headers.emplace_back(parse_header(job, file, dtypes));
    job.check_limit(ZT_LIMIT_TENSORS, total += header.tensors.size(), "the checkpoint");
    refuse_renamed_slices(job, file, header);
    held.emplace_back();
    for (const sdk::Tensor& tensor : header.tensors) {
      held.back().push_back(tensor.name);
    }
  }
  common::check_weight_map(job, weights, held);
  return headers;
}

// Where the index lists each tensor; empty if it is sorted, as it usually is.
std::unordered_map<std::string, Value> index_places(const WeightFiles& weights) {
  const auto listed =
      sdk::entries_of(weights.index ? weights.index->content["weight_map"] : Value());
  std::unordered_map<std::string, Value> places;
  if (!std::is_sorted(listed.begin(), listed.end(),
                      [](const auto& a, const auto& b) { return a.first < b.first; })) {
    for (std::size_t i = 0; i < listed.size(); ++i) {
      places.emplace(listed[i].first, Value::integer(i));
    }
  }
  return places;
}

Value tensor_hint(std::vector<Value> places) {
  while (!places.empty() && places.back().is_null()) {
    places.pop_back();
  }
  return places.empty() ? Value() : Value::array(places);
}

Totals add_tensors(const WeightFiles& weights, std::vector<Header>& headers,
                   const sdk::Catalog& catalog) {
  const auto in_index = index_places(weights);
  Totals totals;
  for (std::size_t file = 0; file < headers.size(); ++file) {
    Header& header = headers[file];
    const Value number = headers.size() > 1 ? Value::integer(file) : Value();
    for (std::size_t i = 0; i < header.tensors.size(); ++i) {
      sdk::Tensor& tensor = header.tensors[i];
      const auto listed = in_index.find(tensor.name);
      tensor.origin =
          tensor_hint({number, header.places.empty() ? Value() : Value::integer(header.places[i]),
                       listed == in_index.end() ? Value() : listed->second});
      catalog.add(tensor);
      totals.add(tensor);
    }
  }
  return totals;
}

// Gives the entry of the origin record.
Value add_noted_tensors(const Value& note, std::vector<Header>& headers,
                        const sdk::Catalog& catalog) {
  std::vector<sdk::Tensor> tensors;
  for (Header& header : headers) {
    std::ranges::move(header.tensors, std::back_inserter(tensors));
  }
  Value entry = apply_component_note(note, tensors);
  for (const sdk::Tensor& tensor : tensors) {
    catalog.add(tensor);
  }
  return entry;
}

MergedMetadata metadata_of(const sdk::Job& job, const std::vector<Header>& headers) {
  std::vector<Value> shards;
  shards.reserve(headers.size());
  for (const Header& header : headers) {
    shards.push_back(header.metadata);
  }
  MergedMetadata merged = merge_metadata(shards);
  if (!merged.disputed.empty()) {
    job.warn("the shards' metadata differs in ", sdk::quoted_list(merged.disputed, 20),
             "; the model takes the first value, and the origin record keeps the others");
  }
  return merged;
}

// The name of a file that the user named is no part of the model; one in a folder is.
Value file_hints(const sdk::Input& input, const WeightFiles& weights,
                 const std::vector<Header>& headers, const MergedMetadata& metadata) {
  std::vector<Value> files;
  for (std::size_t i = 0; i < headers.size(); ++i) {
    Value::Entries hints = headers[i].formatting;
    hints.insert(hints.end(), metadata.hints[i].begin(), metadata.hints[i].end());
    if (weights.index || headers.size() > 1 || (!input.file && weights.names[i] != default_name)) {
      hints.emplace_back(hint::name, Value::text(weights.names[i]));
    }
    files.push_back(sdk::hint_map(hints));
  }
  return files.empty() || files.front().is_null() ? Value() : Value::array(files);
}

bool has_usual_order(const Header& header) {
  return header.places.empty() &&
         std::is_sorted(header.tensors.begin(), header.tensors.end(),
                        [](const auto& a, const auto& b) {
                          return sort_key(a.native_type, a.name) < sort_key(b.native_type, b.name);
                        });
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  if (open_rank_slices(job, input, catalog)) {
    return;
  }
  const WeightFiles weights = common::open_weight_files(job, input, naming());
  std::vector<Header> headers = read_headers(job, weights);
  const MergedMetadata metadata = metadata_of(job, headers);
  sdk::Checkpoint checkpoint = weights.checkpoint();
  checkpoint.attributes = metadata.attributes;
  if (const Value note = take_component_note(job, checkpoint.attributes); !note.is_null()) {
    checkpoint.origin = add_noted_tensors(note, headers, catalog);
    catalog.describe(checkpoint);
    return;
  }
  const Totals totals = add_tensors(weights, headers, catalog);
  checkpoint.origin = sdk::hint_map(
      {{hint::files, file_hints(input, weights, headers, metadata)},
       {hint::index, weights.index ? describe_index(*weights.index, totals) : Value()}});
  // An entry, even an empty one, sets Model::homecoming on a conversion back, where the sink keeps
  // the order and the host adds no "format".
  if (checkpoint.origin.is_null() &&
      !(has_usual_order(headers.front()) && metadata.attributes.contains("format"))) {
    checkpoint.origin = Value::map({});
  }
  catalog.describe(checkpoint);
}

bool probe(const sdk::Job& job, const sdk::Input& input) {
  if (input.file) {
    return common::starts_safetensors(input.file, 0) ||
           common::is_weight_index(input.file, naming());
  }
  return !common::current_weight_sets(job, input.folder, "", naming()).empty();
}

}  // namespace

sdk::Provider provider() {
  return {.name = "safetensors",
          .extensions = {".safetensors", ".sft"},
          .markers = {"*.safetensors", "*.safetensors.index*.json"},
          .options = common::weight_options(),
          .probe = probe,
          .open = open};
}

}  // namespace zt::safetensors
