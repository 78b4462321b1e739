#include "zt/transform.hpp"

#include "base/fail.hpp"
#include "compute/derived.hpp"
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

Source lifted(Source source) {
  for (const Entry& plugin : entries(source.context().plugins, PluginKind::Transform)) {
    source = plugin.has("lifts") ? plugin_step(plugin, {}, &zt_transform::apply)(source) : source;
  }
  return source;
}

// A cast leaves quantized weights alone. So where nothing else changes a runtime's own model, they
// stay in the tensors that it has them in.
Source lift(const Transforms& asked, TypeChange& change, const Source& source) {
  const Source result = lifted(source);
  const Vocabulary& vocabulary = vocabulary_of(source.context());
  change.has_quantized = std::ranges::any_of(result.catalog().tensors,
                                             std::bind_front(is_quantized, std::cref(vocabulary)));
  if (asked.lift || !asked.apply.empty() || !asked.dequantize.empty() || !asked.quantize.empty() ||
      !asked.rename.empty() || asked.runtime.name.empty() ||
      !is_claimed(source, asked.runtime.name)) {
    return result;
  }
  for (const TensorInfo& tensor : source.catalog().tensors) {
    if (const auto after = result.find(tensor.name);
        !after || after->info().layout != tensor.layout) {
      change.packed.insert(tensor.name);
    }
  }
  return source;
}

// A converted model begins anew in the runtime's format, without the unknown files beside it.
Catalog convert_for(const Entry& runtime, const Options& options, const Source& source) try {
  if (runtime.load<zt_runtime>().prepare == nullptr) {
    fail(ErrorKind::Unsupported, "it is no model of {}, and that runtime converts none",
         runtime.name);
  }
  Catalog catalog = plugin_step(runtime, options, &zt_runtime::prepare)(lifted(source)).catalog();
  catalog.origin = Value::map({{"format", runtime.summary["format"]}});
  for (OtherFile& file : catalog.other_files) {
    file.kind = file.kind == OtherFile::Kind::Unknown ? OtherFile::Kind::LeftBehind : file.kind;
  }
  return catalog;
} catch (const Error& error) {
  throw error.kind() == ErrorKind::Cancelled ? error : error.with_remedy("for", "none");
}

Step prepare_step(const Entry& runtime, const Options& options, TypeChange& change) {
  return [&](const Source& source) {
    const bool claimed = is_claimed(source, runtime.name);
    if (claimed && !options.empty() && runtime.load<zt_runtime>().finish == nullptr) {
      fail(ErrorKind::InvalidInput, "it is for {} already, so no option applies", runtime.name);
    }
    Catalog catalog = claimed ? source.catalog() : convert_for(runtime, options, source);
    catalog.runtime = runtime.name;
    return change.prepared.emplace(SourceState::derive(source, std::move(catalog)));
  };
}

Step check_edit_step(const Entry& runtime, const Options& options, const TypeChange& change) {
  return [&](const Source& source) {
    if (const auto slots = runtime.load<zt_runtime>(); slots.check_edit != nullptr) {
      const auto job = std::make_shared<ModelJob>(source, runtime, options);
      bridge::check(
          slots.check_edit(slots.self, job.get(), job->lend(*change.prepared), job->input()));
    }
    return source;
  };
}

// Runs `set`, and lets the runtimes move the keys that are theirs.
Source update_keys(const Step& set, const Source& before) {
  const auto update = [&](const zt_runtime& runtime, ModelJob& job, zt_edit* edit) {
    return runtime.update_keys(runtime.self, &job, job.lend(before), job.input(), edit);
  };
  return edit_by_runtimes(set(before), &zt_runtime::update_keys, update);
}

std::vector<Step> make_steps(const Context& context, const Transforms& asked, TypeChange& change) {
  const bool retypes = !asked.dequantize.empty() || !asked.cast.empty() || !asked.quantize.empty();
  const bool for_none = asked.runtime.name.empty() || asked.runtime.name == "none";
  const Entry* runtime = for_none && asked.runtime.options.empty()
                             ? nullptr
                             : &choose_plugin(context, PluginKind::Runtime, asked.runtime);
  if (!asked.imatrix.empty() && asked.quantize.empty()) {
    misuse({"quantize", "RECIPE"},
           "an importance matrix is for quantizing, and nothing asks for that");
  }
  std::vector<Step> steps;
  if (retypes || asked.lift || !asked.apply.empty()) {
    steps.emplace_back(std::bind_front(lift, std::cref(asked), std::ref(change)));
  }
  for (const ProfileChoice& choice : asked.apply) {
    const Entry& plugin = choose_plugin(context, PluginKind::Transform, choice);
    steps.push_back(plugin_step(plugin, choice.options, &zt_transform::apply));
  }
  if (retypes) {
    steps.emplace_back([](const Source& source) {
      check_change(source, false, true);
      return source;
    });
  }
  if (runtime != nullptr) {
    steps.push_back(prepare_step(*runtime, asked.runtime.options, change));
  }
  if (!asked.include.empty() || !asked.exclude.empty()) {
    steps.push_back(select_step(asked.include, asked.exclude));
  }
  if (!asked.rename.empty()) {
    steps.push_back(rename_step(asked.rename));
  }
  if (retypes) {
    steps.emplace_back([&](const Source& source) { return change.before.emplace(source); });
    if (!asked.dequantize.empty()) {
      steps.push_back(dequantize_step(context, asked.dequantize, change));
    }
    if (!asked.cast.empty()) {
      steps.push_back(cast_step(context, asked, change));
    }
    if (!asked.imatrix.empty()) {
      steps.push_back(importance_step(asked.imatrix));
    }
    if (!asked.quantize.empty()) {
      change.first_own_step = steps.size();
      steps.push_back(quantize_step(context, asked.quantize, change));
    }
    steps.push_back(update_types_step(change));
  }
  if (runtime != nullptr) {
    steps.push_back(plugin_step(*runtime, asked.runtime.options, &zt_runtime::finish));
  }
  if (!asked.set.empty() || !asked.unset.empty()) {
    const Step set = settings_step(context.limits, asked.set, asked.unset);
    steps.push_back(asked.runtime.name == "none" ? set : std::bind_front(update_keys, set));
  }
  if (runtime != nullptr) {
    steps.push_back(check_edit_step(*runtime, asked.runtime.options, change));
  }
  return steps;
}

}  // namespace

std::vector<Source> transform_all(const Source& source, std::span<const Transforms> variants) {
  TypeChange change;
  Source shared = source;
  std::vector<Source> results;
  for (const Transforms& variant : variants) {
    const std::vector<Step> steps = make_steps(source.context(), variant, change);
    Source& result = results.emplace_back(shared);
    for (std::size_t i = results.size() == 1 ? 0 : change.first_own_step; i < steps.size(); ++i) {
      shared = i == change.first_own_step ? result : shared;
      result = in_file(source.catalog().path, [&] { return steps[i](result); });
    }
  }
  return results;
}

Source transform(const Source& source, const Transforms& transforms) {
  return transform_all(source, {&transforms, 1}).front();
}

void validate(const Transforms& transforms, const Context& context) {
  TypeChange change;
  make_steps(context, transforms, change);
}

}  // namespace zt
