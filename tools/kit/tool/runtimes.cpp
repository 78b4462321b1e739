// The checks of a runtime.
#include <array>
#include <filesystem>
#include <fstream>

#include "base/value.hpp"
#include "kit/tool/model_runs.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"
#include "kit/tool/steps.hpp"
#include "kit/tool/transforms.hpp"
#include "store/folder.hpp"

namespace zt::kit {
namespace {

void require_tensor(const Source& source, const Value& name, std::string_view slot) {
  if (!name.is_text() || !source.find(text_of(name))) {
    finding("{} names {}, which is no tensor of the model", slot, to_json(name));
  }
}

void check_wide_names(const Source& source, const Value& names) {
  for (const Value& name : items_of(names)) {
    require_tensor(source, name, "keep_wide");
  }
}

void check_hyperparameters(const Source& /*source*/, const Value& map) {
  const auto is_number = [](const Value& value) { return value.as_double().has_value(); };
  for (const auto& [key, value] : map.entries()) {
    const bool is_name = key == "architecture" || key == "name";
    const bool numbers =
        value.is_array() ? std::ranges::all_of(items_of(value), is_number) : is_number(value);
    if (is_name ? !value.is_text() : !numbers) {
      finding("the hyperparameter {} is {}", to_json(key), to_json(value));
    }
  }
}

void check_expert_tensor(const Source& source, const Value& tensor) {
  constexpr std::array<std::string_view, 5> roles = {"", "gate", "up", "down", "gate_up"};
  require_tensor(source, tensor["name"], "experts");
  const bool is_stack = tensor["before"].is_text() && tensor["after"].is_text();
  if (std::ranges::count(roles, text_of(tensor["role"])) == 0 ||
      is_stack == tensor["expert"].as_unsigned().has_value()) {
    finding("experts gives the tensor {}, with a bad role or not one of `expert` and `before`",
            to_json(tensor));
  }
}

void check_experts(const Source& source, const Value& layers) {
  for (const Value& layer : items_of(layers)) {
    if (!layer["layer"].as_unsigned() || !layer["experts"].as_unsigned() ||
        !layer["block"].is_text() || !layer["tensors"].is_array()) {
      finding("experts gives a layer without its `layer`, `block`, `experts` or `tensors`");
    }
    if (!text_of(layer["router"]).empty()) {
      require_tensor(source, layer["router"], "experts");
    }
    for (const Value& tensor : items_of(layer["tensors"])) {
      check_expert_tensor(source, tensor);
    }
  }
}

struct Query {
  const char* name;
  decltype(zt_runtime::experts) zt_runtime::* slot;
  Value::Kind kind;
  void (*check)(const Source&, const Value&);
};

constexpr std::array<Query, 3> queries = {{
    {"keep_wide", &zt_runtime::keep_wide, Value::Kind::Array, check_wide_names},
    {"hyperparameters", &zt_runtime::hyperparameters, Value::Kind::Map, check_hyperparameters},
    {"experts", &zt_runtime::experts, Value::Kind::Array, check_experts},
}};

// Every runtime is asked about every model, so a refusal would stop work that is not its own.
void leave_alone(const Model& model, const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    if (model.foreign && !is_fault(error)) {
      finding("it refuses a model that is not its own: {}", error.what());
    }
    throw;
  }
}

bool claims(const zt_runtime& runtime, const ModelJob& job) {
  bool claimed = false;
  if (runtime.claims != nullptr) {
    bridge::check(runtime.claims(runtime.self, &job, job.input(), &claimed));
  }
  return claimed;
}

void check_claim(const ModelRuns& runs, const Model& model) {
  const auto job = runs.job(runs.open(model));
  bool claimed = false;
  leave_alone(model, [&] { claimed = claims(runs.entry().load<zt_runtime>(), *job); });
  if (!claimed) {
    throw Skip{"it does not claim it"};
  }
  if (model.foreign) {
    finding("it claims a model that has none of its names and keys");
  }
}

void check_query(const ModelRuns& runs, const Query& query, const Model& model) {
  const zt_runtime runtime = runs.entry().load<zt_runtime>();
  const auto job = runs.job(runs.open(model));
  Value answer;
  leave_alone(model, [&] { answer = job->query(runtime.*query.slot, runtime.self); });
  if (!answer.is_null() && answer.kind() != query.kind) {
    finding("it gives {}, which is no {}", to_json(answer), to_string(query.kind));
  }
  if (answer.size() == 0) {
    throw Skip{"its answer is empty"};
  }
  if (model.foreign) {
    finding("it gives {} for a model that is not its own", to_json(answer));
  }
  query.check(job->input()->source, answer);
}

void check_changes(const ModelRuns& runs, const Model& model) {
  const zt_runtime runtime = runs.entry().load<zt_runtime>();
  const auto job = runs.job(runs.open(model));
  for (const bool merges : {false, true}) {
    const zt_change change = {sizeof(zt_change), merges, !merges, {}, {}};
    leave_alone(model, [&] {
      bridge::check(runtime.check_change(runtime.self, job.get(), job->input(), &change));
    });
  }
}

void check_type_updates(const ModelRuns& runs, const Model& model) {
  const Source result = check_result(runs, model, {.cast = "f16"});
  if (model.foreign && !have_same_metadata(result.catalog(), model.catalog)) {
    finding("a cast changed the keys or files of a model that is not its own");
  }
  if (model.foreign) {
    throw Skip{"it is not its own"};
  }
}

// The first file is nobody's, and the second has a role already.
void check_file_roles(const ModelRuns& runs, const std::string& scratch) {
  const std::vector<Value> names = {"unheard-of.zq9", "config.json",    "model.safetensors",
                                    "model.gguf",     "tokenizer.json", "README.md",
                                    ".hidden",        "\u00e9",         "sub/",
                                    "sub/config.json"};
  std::filesystem::create_directories(scratch + "/sub");
  for (const Value& name : names) {
    std::ofstream(scratch + "/" + text_of(name)) << "{";
  }
  std::vector<zt_file_role> roles(names.size(), ZT_ROLE_UNKNOWN);
  roles[1] = ZT_ROLE_TRAINER;
  const zt_runtime runtime = runs.entry().load<zt_runtime>();
  const auto job = runs.job(runs.open({}));
  const zt_folder folder{local_folder(scratch + "/"), job.get()};
  const zt_value list{Value::array(names)};
  bridge::check(runtime.classify_files(runtime.self, job.get(), &folder,
                                       bridge::str("model.safetensors"), &list, roles.data()));
  if (roles[0] != ZT_ROLE_UNKNOWN || roles[1] != ZT_ROLE_TRAINER) {
    finding("it sets the role of a file that it cannot know, or one that was known already");
  }
  if (std::ranges::max(roles) > ZT_ROLE_UNRELATED) {
    finding("it gives the role {}, which is none", std::ranges::max(roles));
  }
}

bool are_alike(const Source& a, const Source& b) {
  return have_same_metadata(a.catalog(), b.catalog()) &&
         !catch_error(ErrorKind::Plugin, [&] { require_same_tensors(a, b); });
}

// Gives the models that it made its own.
std::vector<Model> check_steps(const ModelRuns& runs) {
  const zt_runtime runtime = runs.entry().load<zt_runtime>();
  std::vector<Model> prepared;
  runs.check_with_inputs("prepare and finish", [&](const Model& model, const Options& options) {
    const Transforms transforms{.runtime = {runs.entry().name, options}};
    const Source result = check_result(runs, model, transforms);
    prepared.push_back({model.name + ", once prepared", result.catalog()});
    if (runtime.prepare != nullptr && runtime.claims != nullptr &&
        !claims(runtime, *runs.job(result, options)) &&
        !are_alike(result, transform(Source(result.catalog(), runs.context()), transforms))) {
      finding("it does not claim the model that it prepared, and would change it again");
    }
  });
  return prepared;
}

}  // namespace

void check_runtime(const Subject& subject, const std::string& name) {
  ModelRuns runs(subject, PluginKind::Runtime, name);
  const zt_runtime runtime = runs.entry().load<zt_runtime>();
  if (runtime.prepare != nullptr || runtime.finish != nullptr) {
    for (Model& model : check_steps(runs)) {
      runs.add(std::move(model));
    }
  }
  if (runtime.claims != nullptr) {
    runs.check("claims", [&](const Model& model) { check_claim(runs, model); });
  }
  if (runtime.check_change != nullptr) {
    runs.check("check_change", [&](const Model& model) { check_changes(runs, model); });
  }
  if (runtime.update_types != nullptr) {
    runs.check("update_types", [&](const Model& model) { check_type_updates(runs, model); });
  }
  for (const Query& query : queries) {
    if (runtime.*query.slot != nullptr) {
      runs.check(query.name, [&](const Model& model) { check_query(runs, query, model); });
    }
  }
  if (runtime.classify_files != nullptr) {
    check(name + ": classify_files", [&] { check_file_roles(runs, subject.scratch + "/files"); });
  }
}

}  // namespace zt::kit
