#include "zt/transform.hpp"

#include "base/fail.hpp"
#include "transform/model_job.hpp"
#include "transform/steps.hpp"

namespace zt {
namespace {

const Entry& choose_plugin(const Context& context, PluginKind kind, const ProfileChoice& choice) {
  const Entry& plugin = require_entry(context.plugins, kind, choice.name);
  resolve_options(plugin.options, choice.options, plugin.name);
  return plugin;
}

template <class Slots>
Step plugin_step(const Entry& plugin, const Options& options, zt_step Slots::* slot) {
  return [&plugin, &options, slot](const Source& source) {
    const auto slots = plugin.load<Slots>();
    const auto job = std::make_shared<ModelJob>(source, plugin, options);
    const zt_step step = slots.*slot;
    return job->edit([&](zt_edit* edit) {
      return step != nullptr ? step(slots.self, job.get(), job->input(), edit) : nullptr;
    });
  };
}

Step prepare_step(const Entry& runtime, const Options& options) {
  return [&](const Source& source) {
    const auto slots = runtime.load<zt_runtime>();
    const auto job = std::make_shared<ModelJob>(source, runtime, options);
    bool claimed = false;
    bridge::check(slots.claims != nullptr
                      ? slots.claims(slots.self, job.get(), job->input(), &claimed)
                      : nullptr);
    if (!claimed && slots.prepare == nullptr) {
      fail({"for", "none"}, ErrorKind::Unsupported,
           "it is no model of {}, and that runtime converts none", runtime.name);
    }
    const Step mark = editing(
        [&](const Source& /*source*/, Catalog& catalog) { catalog.runtime = runtime.name; });
    return mark(claimed ? source : plugin_step(runtime, options, &zt_runtime::prepare)(source));
  };
}

void add_type_steps(std::vector<Step>& steps, const Context& context, const Transforms& asked,
                    TypeChange& change) {
  steps.emplace_back([&](const Source& source) { return change.before.emplace(source); });
  if (!asked.dequantize.empty()) {
    steps.push_back(dequantize_step(context, asked.dequantize, change));
  }
  if (!asked.cast.empty()) {
    steps.push_back(cast_step(context, asked, change));
  }
  if (!asked.quantize.empty()) {
    steps.push_back(quantize_step(context, asked.quantize, change));
  }
  steps.push_back(update_types_step(change));
}

std::vector<Step> make_steps(const Context& context, const Transforms& asked, TypeChange& change) {
  const bool retypes = !asked.dequantize.empty() || !asked.cast.empty() || !asked.quantize.empty();
  const bool for_none = asked.runtime.name.empty() || asked.runtime.name == "none";
  const Entry* runtime = for_none && asked.runtime.options.empty()
                             ? nullptr
                             : &choose_plugin(context, PluginKind::Runtime, asked.runtime);
  std::vector<Step> steps;
  for (const ProfileChoice& choice : asked.apply) {
    const Entry& plugin = choose_plugin(context, PluginKind::Transform, choice);
    steps.push_back(plugin_step(plugin, choice.options, &zt_transform::apply));
  }
  // It takes the whole model, since leaving out or renaming its scales hides them.
  if (retypes) {
    steps.emplace_back([](const Source& source) {
      check_change(source, false, true);
      return source;
    });
  }
  if (runtime != nullptr) {
    steps.push_back(prepare_step(*runtime, asked.runtime.options));
  }
  if (!asked.include.empty() || !asked.exclude.empty()) {
    steps.push_back(select_step(asked.include, asked.exclude));
  }
  if (!asked.rename.empty()) {
    steps.push_back(rename_step(asked.rename));
  }
  if (retypes) {
    add_type_steps(steps, context, asked, change);
  }
  if (runtime != nullptr) {
    steps.push_back(plugin_step(*runtime, asked.runtime.options, &zt_runtime::finish));
  }
  if (!asked.set.empty() || !asked.unset.empty()) {
    steps.push_back(settings_step(context.limits, asked.set, asked.unset));
  }
  return steps;
}

}  // namespace

Source transform(const Source& source, const Transforms& transforms) {
  TypeChange change;
  Source result = source;
  for (const Step& step : make_steps(source.context(), transforms, change)) {
    result = in_file(source.catalog().path, [&] { return step(result); });
  }
  return result;
}

void validate(const Transforms& transforms, const Context& context) {
  TypeChange change;
  make_steps(context, transforms, change);
}

}  // namespace zt
