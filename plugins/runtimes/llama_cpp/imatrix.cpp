#include "llama_cpp/imatrix.hpp"

#include <cmath>
#include <map>
#include <set>

#include "llama_cpp/recipe_matrices.hpp"

namespace zt::llama_cpp {
namespace {

using sdk::TensorHandle;
using sdk::Value;

constexpr std::uint64_t most_runs = 1U << 16;
constexpr std::uint64_t checked_at_once = 1U << 16;
// Far above any model's. Near the end of f32, the encoders' sums overflow and make scales NaN.
constexpr float largest_weight = 1e32F;

// The weights of each measured tensor, by its name.
using Entries = std::map<std::string, TensorHandle, std::less<>>;

// The position and the value of the first that matches, from `begin` to `end`.
std::optional<std::pair<std::uint64_t, float>> find_value(const TensorHandle& tensor,
                                                          std::uint64_t begin, std::uint64_t end,
                                                          const auto& matches) {
  std::vector<float> values;
  for (std::uint64_t first = begin; first < end; first += values.size()) {
    values.resize(std::min(checked_at_once, end - first));
    tensor.read_values(first, values);
    if (const auto found = std::ranges::find_if(values, matches); found != values.end()) {
      return std::pair(first + (found - values.begin()), *found);
    }
  }
  return std::nullopt;
}

void check_values(std::string_view name, const TensorHandle& tensor) {
  const auto is_bad = [](float x) { return std::isnan(x) || x < 0 || x > largest_weight; };
  if (const auto bad = find_value(tensor, 0, tensor.elements(), is_bad)) {
    const auto [position, value] = *bad;
    const char* const finite_fault = value < 0 ? "negative" : "too large to compute with";
    sdk::fail_tensor(name, ZT_ERROR_MALFORMED, "value ", position, " of '", tensor->name, "' is ",
                     std::isfinite(value) ? finite_fault : "not finite",
                     "; measure the importance matrix again");
  }
}

std::vector<float> read_counts(const std::string& name, const sdk::Source& matrix,
                               std::uint64_t sums) {
  const TensorHandle tensor = matrix.find(sdk::concat(name, counts_suffix));
  const std::uint64_t runs = tensor ? tensor.elements() : 0;
  if (sums == 0 || runs == 0 || runs > most_runs || sums % runs != 0) {
    sdk::fail_tensor(name, ZT_ERROR_MALFORMED, "the importance matrix has ", sums, " sums and ",
                     runs, " counts for it, which do not go together");
  }
  check_values(name, tensor);
  std::vector<float> counts(runs);
  tensor.read_values(0, counts);
  return counts;
}

// A count for each expert, of which a .dat has one for all.
std::vector<float> for_each_expert(std::vector<float> counts, std::uint64_t sums,
                                   std::uint64_t columns) {
  if (counts.size() == 1 && columns != 0 && sums % columns == 0 && sums / columns <= most_runs) {
    counts.resize(sums / columns, float{counts[0]});
  }
  return counts;
}

// Weights that are all zero would let an encoder write zeros, so such a run counts as unmeasured.
// Gives whether there is one that is more than an expert which was never chosen.
bool discount_zero_runs(const TensorHandle& sums, std::vector<float>& counts) {
  const std::uint64_t run = sums.elements() / counts.size();
  std::size_t zero_runs = 0;
  bool was_counted = false;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (!find_value(sums, i * run, (i + 1) * run, [](float x) { return x != 0; })) {
      ++zero_runs;
      was_counted = std::exchange(counts[i], 0.0F) > 0 || was_counted;
    }
  }
  return was_counted || zero_runs == counts.size();
}

// All columns of an expert that was never chosen weigh the same.
TensorHandle means(const sdk::Job& job, const TensorHandle& sums, std::vector<float> counts) {
  const std::uint64_t run = sums.elements() / counts.size();
  const sdk::Part floats{.dtype = ZT_DTYPE_F32, .length = sums.elements() * sizeof(float)};
  return sdk::compute(
      job, {.tensor = {.name = sums->name, .shape = {sums.elements()}, .parts = {floats}},
            .inputs = {{sums}},
            .values = [sums, run, counts = std::move(counts)](std::uint64_t first,
                                                              std::span<float> values) {
              sums.read_values(first, values);
              while (!values.empty()) {
                const float count = counts[first / run];
                const std::size_t length = std::min(run - (first % run), values.size());
                for (float& value : values.first(length)) {
                  value = count > 0 ? value / count : 1;
                }
                first += length;
                values = values.subspan(length);
              }
            }});
}

Entries read_entries(const sdk::Job& job, const sdk::Source& matrix,
                     const ImportanceTargets& targets) {
  std::map<std::string_view, std::uint64_t> columns;
  for (const ImportanceTarget& target : targets.all) {
    columns[target.in_gguf.name] = target.in_gguf.shape.empty() ? 0 : target.in_gguf.shape.back();
  }
  Entries entries;
  std::vector<std::string> all_zero;
  for (const TensorHandle& tensor : matrix.tensors()) {
    const std::string name = tensor->name.substr(0, tensor->name.rfind('.'));
    if (tensor->name.ends_with(sums_suffix)) {
      const auto known = columns.find(name);
      std::vector<float> counts =
          for_each_expert(read_counts(name, matrix, tensor.elements()), tensor.elements(),
                          known != columns.end() ? known->second : 0);
      if (discount_zero_runs(tensor, counts)) {
        all_zero.push_back(name);
      }
      entries[name] = means(job, tensor, std::move(counts));
      check_values(name, entries[name]);
    } else if (tensor->name.ends_with(counts_suffix) &&
               !matrix.find(sdk::concat(name, sums_suffix))) {
      sdk::fail_tensor(name, ZT_ERROR_MALFORMED,
                       "the importance matrix has counts but no sums for it");
    }
  }
  if (!all_zero.empty()) {
    job.warn(matrix.path(), ": its sums are all zero for ", sdk::quoted_list(all_zero, 3),
             ", or for an expert there: it is damaged, or they got no input. Their columns weigh "
             "the same");
  }
  return entries;
}

template <class... Pieces>
[[noreturn]] void refuse_other_model(std::string_view tensor, const Pieces&... pieces) {
  sdk::fail_tensor(tensor, ZT_ERROR_INVALID_INPUT,
                   "the importance matrix is another model's: ", pieces...);
}

// The layers' matrices that have no entry, by layer.
using Unmeasured = std::set<std::pair<std::uint32_t, std::string>>;

Unmeasured find_unmeasured(const ImportanceTargets& targets, const Entries& entries) {
  Unmeasured found;
  for (const ImportanceTarget& target : targets.all) {
    const std::string& name = target.in_gguf.name;
    const auto layer = recipes::layer_of(name);
    if (layer && !entries.contains(name) && recipes::is_eligible(target.in_gguf)) {
      found.emplace(*layer, name);
    }
  }
  return found;
}

// A matrix may lack some tensors, and the model may have been cut down since. But one that has
// other tensors in a layer, more layers, or all of fewer layers, was measured on another model.
void check_same_model(const ImportanceTargets& targets, const Entries& entries,
                      const Unmeasured& unmeasured) {
  std::set<std::string_view> names;
  for (const ImportanceTarget& target : targets.all) {
    names.insert(target.in_gguf.name);
  }
  std::uint64_t layers = 0;
  for (const auto& [name, weights] : entries) {
    const auto layer = recipes::layer_of(name);
    if (!layer) {
      continue;
    }
    layers = std::max(layers, std::uint64_t{*layer} + 1);
    if (targets.layers && *layer >= *targets.layers) {
      refuse_other_model(name, "this one has only ", *targets.layers, " layers");
    }
    const auto other = unmeasured.lower_bound({*layer, ""});
    if (!names.contains(name) && other != unmeasured.end() && other->first == *layer) {
      refuse_other_model(other->second, "it has '", name, "' and not this tensor");
    }
  }
  if (layers != 0 && targets.layers && !unmeasured.empty()) {
    const auto& [layer, name] = *unmeasured.begin();
    if (layer >= layers && layer + targets.draft_layers < *targets.layers) {
      refuse_other_model(name, "it has ", layers, " layers, and this one has ", *targets.layers);
    }
  }
}

// A run for each matrix of a stack.
std::uint64_t weights_needed(const std::vector<std::uint64_t>& shape) {
  const std::size_t outer = shape.size() - std::min<std::size_t>(shape.size(), 2);
  return sdk::element_count(std::span(shape).first(outer)).value_or(0) *
         (shape.empty() ? 1 : shape.back());
}

void give_weights(const ImportanceTarget& target, const TensorHandle& weights,
                  const sdk::Edit& edit) {
  const std::string& name = target.in_gguf.name;
  const std::uint64_t needed = weights_needed(target.in_gguf.shape);
  if (weights.elements() != needed) {
    // Older matrices have an entry of another size for the embeddings.
    if (!name.ends_with("token_embd.weight")) {
      refuse_other_model(name, "it has ", weights.elements(), " weights for this tensor, whose ",
                         target.in_gguf.shape.size() > 2 ? "experts' " : "", "columns are ",
                         needed);
    }
  } else if (target.tensor) {
    const std::uint64_t own = weights_needed(target.tensor->shape);
    edit.set_importance(target.tensor->name,
                        own == needed ? weights
                                      : sdk::make_view(name, std::array{own},
                                                       {{weights, target.expert * own, own}}));
  }
}

// Without the file's folder, which is nobody's business where the model is published.
void set_keys(const sdk::Source& matrix, std::uint64_t entries, const sdk::Edit& edit) {
  const auto count = [](std::uint64_t number) {
    return number != 0 && number <= UINT32_MAX ? Value::integer(number, ZT_KIND_U32) : Value();
  };
  const std::string_view path = matrix.path();
  const std::vector<std::string> datasets = sdk::names_in(matrix.attributes()[datasets_key]);
  edit.set_attribute("quantize.imatrix.file", Value::text(path.substr(path.rfind('/') + 1)));
  edit.set_attribute("quantize.imatrix.dataset",
                     datasets.empty() ? Value() : Value::text(datasets[0]));
  edit.set_attribute("quantize.imatrix.entries_count", count(entries));
  edit.set_attribute("quantize.imatrix.chunks_count",
                     count(sdk::number_or(matrix.attributes()[chunk_count_key], 0)));
}

void warn_of_unweighted(const sdk::Job& job, const sdk::Source& matrix,
                        const ImportanceTargets& targets, const Entries& entries,
                        const Unmeasured& unmeasured) {
  std::vector<std::string> names;
  for (const auto& [layer, name] : unmeasured) {
    names.push_back(name);
  }
  for (const ImportanceTarget& target : targets.all) {
    if (!target.tensor && target.expert == 0 && entries.contains(target.in_gguf.name)) {
      names.push_back(target.in_gguf.name);
    }
  }
  if (!names.empty()) {
    job.warn(matrix.path(), ": it gives no importance weights to ", sdk::quoted_list(names, 3));
  }
}

}  // namespace

void read_importance(const sdk::Job& job, const sdk::Source& source, const sdk::Source& matrix,
                     const sdk::Edit& edit) {
  const auto is_sums = [](const TensorHandle& t) { return t->name.ends_with(sums_suffix); };
  if (std::ranges::none_of(matrix.tensors(), is_sums)) {
    return;
  }
  const ImportanceTargets targets = importance_targets(job, source);
  const Entries entries = read_entries(job, matrix, targets);
  const Unmeasured unmeasured = find_unmeasured(targets, entries);
  check_same_model(targets, entries, unmeasured);
  for (const ImportanceTarget& target : targets.all) {
    if (const auto entry = entries.find(target.in_gguf.name); entry != entries.end()) {
      give_weights(target, entry->second, edit);
    }
  }
  set_keys(matrix, entries.size(), edit);
  warn_of_unweighted(job, matrix, targets, entries, unmeasured);
}

}  // namespace zt::llama_cpp
