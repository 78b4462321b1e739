// The transform "average", which takes the weighted mean of models that have the same tensors.
#include "zt/sdk/plugin.hpp"

#include <charconv>
#include <cmath>
#include <numeric>

#include "transforms/average/averaged_tensor.hpp"

namespace zt::average {
namespace {

double parse_weight(std::string_view text) {
  double weight = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, weight);
  if (parsed.ec != std::errc() || parsed.ptr != end || !std::isfinite(weight) || weight < 0) {
    sdk::misuse("average's weights must be finite numbers that are not negative, and '", text,
                "' is none");
  }
  return weight;
}

std::vector<double> parse_weights(const sdk::Value& option, std::size_t models) {
  std::vector<double> weights(option.is_null() ? models : 0, 1);
  if (option.is_null()) {
    return weights;
  }
  const std::string_view text = option.as_text();
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(':', start), text.size());
    weights.push_back(parse_weight(text.substr(start, end - start)));
    start = end + 1;
  }
  if (weights.size() != models) {
    sdk::misuse("average needs ", models, " weights, the input's and one for each 'with', and has ",
                weights.size());
  }
  if (const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
      sum == 0 || std::isinf(sum)) {
    sdk::misuse("the sum of average's weights must be finite and above 0");
  }
  return weights;
}

void require_all_in(const sdk::Source& source, const sdk::Source& other) {
  std::vector<std::string> missing;
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    if (!other.find(tensor->name)) {
      missing.push_back(tensor->name);
    }
  }
  if (!missing.empty()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "models to average must have the same tensors, but ",
              other.path(), " lacks ", sdk::quoted_list(missing, 3), " of ", source.path());
  }
}

void average_models(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  const std::vector<std::string> paths = sdk::names_in(job.option("with"));
  if (paths.empty()) {
    sdk::misuse("average needs its option 'with', once for each other model");
  }
  const std::vector<double> weights = parse_weights(job.option("weights"), paths.size() + 1);

  std::vector<sdk::Source> models = {source};
  for (const std::string& path : paths) {
    models.push_back(sdk::Source::open(job, path));
    require_all_in(source, models.back());
    require_all_in(models.back(), source);
  }
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    std::vector<Term> terms;
    terms.reserve(models.size());
    for (std::size_t i = 0; i < models.size(); ++i) {
      terms.push_back({models[i].find(tensor->name), weights[i], std::string(models[i].path())});
    }
    edit.put(sdk::in_tensor(tensor->name, [&] { return averaged_tensor(job, terms); }));
  }
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Transform{
      .name = "average",
      .options = {{.name = "with",
                   .type = ZT_OPTION_INPUT,
                   .help = "another model with the same tensors",
                   .repeats = true},
                  {.name = "weights",
                   .help = "W:W..., the input's first; they are divided by their sum"}},
      .apply = average_models});
}

}  // namespace
}  // namespace zt::average

ZT_PLUGIN("average", ZT_VERSION, zt::average::describe)
