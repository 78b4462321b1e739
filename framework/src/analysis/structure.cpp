// Hyperparameters and experts, as the runtimes tell them.

#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "compute/computation.hpp"
#include "source/state.hpp"
#include "transform/model_job.hpp"
#include "zt/analysis.hpp"

namespace zt {
namespace {

std::uint64_t number_of(const Value& value) { return value.as_unsigned().value_or(0); }

// As zt_runtime.experts gives them.
std::vector<Value> find_layers(const Source& source) {
  std::vector<Value> layers = query_runtimes(source, &zt_runtime::experts);
  std::ranges::sort(layers, {}, [](const Value& layer) {
    return std::pair(number_of(layer["layer"]), text_of(layer["block"]));
  });
  return layers;
}

Value find_layer(const Source& source, std::uint64_t number) {
  Value found;
  std::vector<std::string> numbers;
  for (const Value& layer : find_layers(source)) {
    numbers.push_back(std::to_string(number_of(layer["layer"])));
    if (number_of(layer["layer"]) == number && !std::exchange(found, layer).is_null()) {
      const std::string block = text_of(layer["block"]);
      fail({"include", block + "*"}, ErrorKind::InvalidInput,
           "'{}' and another block are both a layer {}", block, number);
    }
  }
  if (found.is_null()) {
    fail(ErrorKind::NotFound, "layer {} has no experts; {}", number,
         numbers.empty() ? "nor has any other" : "those that have are " + join(numbers, 8));
  }
  return found;
}

// A scale that is not stacked like the weights is one for all the experts.
TensorInfo share_of(const Source& source, const Value& member, std::uint64_t expert,
                    std::uint64_t experts) {
  const TensorInfo& tensor = source.tensor(text_of(member["name"])).info();
  if (!member["before"].is_text() || tensor.shape.empty() || tensor.shape[0] != experts) {
    return tensor;
  }
  const std::uint64_t count = elements_of(tensor) / experts;
  const TensorInput span{SourceState::share(source, tensor), expert * count, count};
  return in_tensor(tensor.name, [&] {
    return make_view(
        vocabulary_of(source.context()),
        fmt::format("{}.{}{}", text_of(member["before"]), expert, text_of(member["after"])),
        {tensor.shape.begin() + 1, tensor.shape.end()}, {&span, 1});
  });
}

Expert extract(const Source& source, std::uint64_t number, std::uint64_t expert) {
  const Value layer = find_layer(source, number);
  const std::uint64_t experts = number_of(layer["experts"]);
  Catalog catalog = source.catalog();
  catalog.tensors.clear();
  std::map<std::string, std::string> weights;  // by role
  for (const Value& member : items_of(layer["tensors"])) {
    if (member["before"].is_text() ? expert < experts : member["expert"].as_unsigned() == expert) {
      weights[text_of(member["role"])] =
          catalog.tensors.emplace_back(share_of(source, member, expert, experts)).name;
    }
  }
  if (catalog.tensors.empty()) {
    fail(ErrorKind::NotFound, "layer {} has no expert {}; it has {}, counted from 0", number,
         expert, experts);
  }
  weights.try_emplace("gate", weights["gate_up"]);
  weights.try_emplace("up", weights["gate_up"]);
  return {SourceState::derive(source, std::move(catalog)), weights["gate"], weights["up"],
          weights["down"]};
}

}  // namespace

Value hyperparameters(const Source& source) {
  Value found = Value::map();
  ask_runtimes(
      source, &zt_runtime::hyperparameters, [&](const zt_runtime& runtime, const ModelJob& job) {
        const Value stated = in_file(source.catalog().path, [&] {
          return job.query(runtime.hyperparameters, runtime.self);
        });
        found = with_entries(with_entries(found, stated), found);  // the first to tell wins
      });
  return found;
}

std::vector<ExpertLayer> expert_layers(const Source& source) {
  std::vector<ExpertLayer> found;
  for (const Value& layer : in_file(source.catalog().path, [&] { return find_layers(source); })) {
    found.push_back({number_of(layer["layer"]), text_of(layer["block"]),
                     number_of(layer["experts"]), false, text_of(layer["router"])});
    for (const Value& member : items_of(layer["tensors"])) {
      found.back().stacked |= member["before"].is_text();
      found.back().tensors.push_back(text_of(member["name"]));
    }
  }
  return found;
}

Expert extract_expert(const Source& source, std::uint64_t layer, std::uint64_t expert) {
  return in_file(source.catalog().path, [&] { return extract(source, layer, expert); });
}

}  // namespace zt
