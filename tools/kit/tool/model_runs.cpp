#include "kit/tool/model_runs.hpp"

#include <set>

#include "kit/tool/report.hpp"
#include "zt/convert.hpp"

namespace zt::kit {
namespace {

Context context_for_models(const Subject& subject) {
  Context context = subject.open();
  context.allowed_losses = {"attributes", "files", "range", "tensors"};
  return context;
}

// Writes the model and adds its path to `paths`, unless it cannot be read whole.
void save(const Context& context, const Catalog& catalog, const std::string& path,
          std::vector<std::string>& paths) {
  const auto is_readable = [](const TensorInfo& tensor) { return tensor.unreadable.empty(); };
  if (std::ranges::all_of(catalog.tensors, is_readable)) {
    convert(Source(catalog, context), path, {.force = true, .sync = false});
    paths.push_back(path);
  }
}

// Gives why `body` tested nothing, or nothing if it ran to its end. Faults pass through.
std::optional<std::string> refusal_of(const std::function<void()>& body) {
  try {
    body();
    return std::nullopt;
  } catch (const Skip& skip) {
    return skip.reason;
  } catch (const Error& error) {
    if (is_fault(error)) {
      throw;
    }
    return error.what();
  }
}

}  // namespace

bool is_fault(const Error& error) {
  return error.kind() == ErrorKind::Plugin ||
         (error.kind() == ErrorKind::Malformed && !error.rule().empty());
}

ModelRuns::ModelRuns(const Subject& subject, PluginKind kind, const std::string& name)
    : subject_(subject),
      context_(context_for_models(subject)),
      entry_(find_entry(context_.plugins, kind, name)),
      models_(built_in_models()) {
  for (const std::string& path : subject.samples) {
    kit::check(fmt::format("{}: opening {}", name, path),
               [&] { add({path, Source::open(path, {}, context_).catalog()}); });
  }
}

Context ModelRuns::one_thread() const {
  Context context = context_;
  context.threads = 1;
  return context;
}

std::vector<Options> ModelRuns::option_sets(const Model& model) const {
  std::vector<Options> sets(1);
  if (std::ranges::count(entry_->options, ZT_OPTION_INPUT, &OptionInfo::type) == 0) {
    return sets;
  }
  std::vector<std::string> paths;
  save(context_, built_in_adapter(), subject_.scratch + "/adapter.zt", paths);
  if (model.catalog.path.empty()) {
    save(context_, model.catalog, subject_.scratch + "/model.zt", paths);
  }
  paths.insert(paths.end(), subject_.samples.begin(), subject_.samples.end());
  for (const std::string& path : paths) {
    Options& options = sets.emplace_back();
    for (const OptionInfo& option : entry_->options) {
      if (option.type == ZT_OPTION_INPUT) {
        options.emplace_back(option.name, path);
      }
    }
  }
  return sets;
}

void ModelRuns::check_with_inputs(
    std::string_view what, const std::function<void(const Model&, const Options&)>& body) const {
  check(what, [&](const Model& model) {
    bool tested = false;
    std::string reason;
    for (const Options& options : option_sets(model)) {
      const auto refusal = refusal_of([&] { body(model, options); });
      tested = tested || !refusal;
      reason = refusal.value_or("");
    }
    if (!tested) {
      throw Skip{reason};
    }
  });
}

void ModelRuns::check(std::string_view what, const std::function<void(const Model&)>& body) const {
  const std::string name = fmt::format("{}: {}", entry_->name, what);
  std::size_t tested = 0;
  std::set<std::string> faults;
  std::string reason;  // of the last sample, or else of the first model
  for (const Model& model : models_) {
    report(Tag::Begin, fmt::format("{} on {}", name, model.name));
    try {
      const auto refusal = refusal_of([&] { body(model); });
      tested += refusal ? 0 : 1;
      if (refusal && (reason.empty() || !model.catalog.path.empty())) {
        reason = fmt::format("on {}: {}", model.name, *refusal);
      }
    } catch (const std::exception& error) {
      if (faults.insert(error.what()).second) {
        report(Tag::Failed, error.what());
      }
    }
  }
  if (!faults.empty()) {
    return;
  }
  report(Tag::Begin, name);
  if (tested == 0) {
    report(Tag::Skipped,
           fmt::format("not tested, since it took no model; name a sample that it takes ({})",
                       reason));
  } else {
    report(Tag::Passed, fmt::format("it took {} of {} models", tested, models_.size()));
  }
}

}  // namespace zt::kit
