// The checks of a recipe.
#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "compute/computation.hpp"
#include "compute/quantize.hpp"
#include "kit/tool/model_runs.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/steps.hpp"
#include "zt/transform.hpp"

namespace zt::kit {
namespace {

ProfileChoice parse_choice(const Value& item) {
  const Value& options = item["options"];
  if (!item["profile"].is_text() || !(options.is_null() || options.is_map())) {
    finding("its choice is neither null nor a map of a profile and its options");
  }
  ProfileChoice choice{text_of(item["profile"])};
  for (const auto& [key, value] : options.entries()) {
    if (!value.is_text()) {
      finding("the option {} of its choice is no text", to_json(key));
    }
    choice.options.emplace_back(text_of(key), text_of(value));
  }
  return choice;
}

void check_importance(const Value& importance, const TensorInfo& tensor) {
  const std::uint64_t columns = tensor.shape.empty() ? 1 : tensor.shape.back();
  const bool fits = importance.item_kind() == Value::Kind::F32 && columns != 0 &&
                    importance.size() != 0 && importance.size() % columns == 0;
  if (!importance.is_null() && !fits) {
    finding("its importance is no packed array of f32 with a weight for each column");
  }
}

void check_choice(const Context& context, const TensorInfo& tensor, const Value& item) {
  const ProfileChoice choice = parse_choice(item);
  check_importance(item["importance"], tensor);
  const Vocabulary& vocabulary = context.plugins.vocabulary();
  if (!is_quantized(vocabulary, tensor) && float_part(vocabulary, tensor) == nullptr) {
    finding("it chose {} for a tensor that holds no floats", choice.name);
  }
  const bool is_type = parse_dtype(float_type_name(choice.name)) ||
                       (!names_profile(vocabulary, PluginKind::Layout, choice.name) &&
                        names_profile(vocabulary, PluginKind::Type, choice.name));
  try {
    if (is_type) {
      choose_float_type(context, choice.name);
    } else {
      ChosenLayout(context, choice).plan(tensor);
    }
  } catch (const Error& error) {
    finding("it chose {}, which cannot be used: {}", choice.name, error.cause());
  }
}

void check_choices(const ModelRuns& runs, const Model& model, const Options& options) {
  const zt_recipe recipe = runs.entry().load<zt_recipe>();
  const auto choose = [&](const Context& context) {
    return runs.job(Source(model.catalog, context), options)->query(recipe.choose, recipe.self);
  };
  const Value choices = choose(runs.context());
  if (choices.is_null()) {
    throw Skip{"its name then means a layout"};
  }
  const std::vector<TensorInfo>& tensors = model.catalog.tensors;
  if (!choices.is_array() || choices.size() != tensors.size()) {
    finding("it gave {} choices for {} tensors", choices.size(), tensors.size());
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (const Value item = choices.item(i); !item.is_null()) {
      in_tensor(tensors[i].name, [&] { check_choice(runs.context(), tensors[i], item); });
    }
  }
  if (choose(runs.one_thread()) != choices) {
    finding("a second run, on one thread, gave other choices");
  }
}

// A recipe may take only a model that its plugin's runtime has prepared.
void add_prepared_models(const Subject& subject, ModelRuns& runs) {
  const Value runtimes = subject.module().summary()["runtimes"];
  for (const Model& model : filtered(built_in_models(), std::not_fn(&Model::foreign))) {
    for (const Value& runtime : items_of(runtimes)) {
      const std::string name = text_of(runtime["name"]);
      if (const std::optional<Source> prepared = or_nothing(
              [&] { return std::optional(transform(runs.open(model), {.runtime = {name}})); })) {
        runs.add({fmt::format("{}, prepared for {}", model.name, name), prepared->catalog()});
      }
    }
  }
}

}  // namespace

void check_recipe(const Subject& subject, const std::string& name) {
  if (name != to_lower(name)) {
    check(name + ": name", [] { finding("a recipe's name must be in lower case"); });
    return;
  }
  ModelRuns runs(subject, PluginKind::Recipe, name);
  add_prepared_models(subject, runs);
  runs.check_with_inputs("choices", [&](const Model& model, const Options& options) {
    check_choices(runs, model, options);
  });
}

}  // namespace zt::kit
