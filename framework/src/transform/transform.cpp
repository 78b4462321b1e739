#include "zt/transform.hpp"

#include "base/fail.hpp"
#include "compute/computation.hpp"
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
Source run_slot(const Entry& plugin, const Options& options, zt_step Slots::* slot,
                const Source& source) {
  const auto slots = plugin.load<Slots>();
  const auto job = std::make_shared<ModelJob>(source, plugin, options);
  return job->edit([&](zt_edit* edit) {
    return slots.*slot != nullptr ? (slots.*slot)(slots.self, job.get(), job->input(), edit)
                                  : nullptr;
  });
}

Source lifted(Source source) {
  for (const Entry& plugin : entries(source.context().plugins, PluginKind::Transform)) {
    source = plugin.has("lifts") ? run_slot(plugin, {}, &zt_transform::apply, source) : source;
  }
  return source;
}

// A cast leaves quantized weights alone. So where nothing else changes a model that stays with its
// runtime, or that has none, they stay in the tensors that they are in.
Source lift(const Transforms& asked, TypeChange& change, const Source& source) {
  const Source result = lifted(source);
  change.stays_packed = !asked.lift && asked.apply.empty() && asked.dequantize.empty() &&
                        asked.quantize.empty() && asked.rename.empty() &&
                        is_claimed(source, asked.runtime.name) != asked.runtime.name.empty();
  for (const TensorInfo& tensor : source.catalog().tensors) {
    const auto after = result.find(tensor.name);
    if (!after || is_quantized(vocabulary_of(source.context()), after->info())) {
      change.packed.insert(tensor.name);
    }
  }
  return change.stays_packed ? source : result;
}

// A converted model begins anew in the runtime's format, without the unknown files beside it.
Catalog convert_for(const Entry& runtime, const Options& options, const Source& source) try {
  if (runtime.load<zt_runtime>().prepare == nullptr) {
    fail(ErrorKind::Unsupported, "it is no model of {}, and that runtime converts none",
         runtime.name);
  }
  Catalog catalog = run_slot(runtime, options, &zt_runtime::prepare, lifted(source)).catalog();
  catalog.origin = Value::map({{"format", runtime.summary["format"]}});
  for (OtherFile& file : catalog.other_files) {
    file.kind = file.kind == OtherFile::Kind::Unknown ? OtherFile::Kind::LeftBehind : file.kind;
  }
  return catalog;
} catch (const Error& error) {
  std::string cause = error.cause();
  for (const OtherFile& file : source.catalog().other_files) {
    cause += file.kind == OtherFile::Kind::Unusable
                 ? fmt::format("; {} cannot be used ({})", file.name, file.remark)
                 : "";
  }
  throw error.kind() == ErrorKind::Cancelled ? error
                                             : error.with_cause(cause).with_remedy("for", "none");
}

Source prepare(const Entry& runtime, const Options& options, const Source& source) {
  const bool claimed = is_claimed(source, runtime.name);
  if (claimed && !options.empty() && runtime.load<zt_runtime>().finish == nullptr) {
    fail(ErrorKind::InvalidInput, "it is for {} already, so no option applies", runtime.name);
  }
  Catalog catalog = claimed ? source.catalog() : convert_for(runtime, options, source);
  catalog.runtime = runtime.name;
  return SourceState::derive(source, std::move(catalog));
}

Source check_edit(const Entry& runtime, const Options& options, const Source& before,
                  const Source& source) {
  if (const auto slots = runtime.load<zt_runtime>(); slots.check_edit != nullptr) {
    const auto job = std::make_shared<ModelJob>(source, runtime, options);
    bridge::check(slots.check_edit(slots.self, job.get(), job->lend(before), job->input()));
  }
  return source;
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
  const Options& options = asked.runtime.options;
  const bool for_one =
      (!asked.runtime.name.empty() && asked.runtime.name != "none") || !options.empty();
  const Entry* runtime =
      for_one ? &choose_plugin(context, PluginKind::Runtime, asked.runtime) : nullptr;
  if (!asked.imatrix.empty() && asked.quantize.empty()) {
    misuse({"quantize", "RECIPE"},
           "an importance matrix is for quantizing, and nothing asks for that");
  }
  change.follows_runtimes = asked.runtime.name != "none";
  std::vector<Step> steps;
  const auto add = [&](bool wanted, const Step& step) {
    steps.insert(steps.end(), wanted ? 1 : 0, step);
  };
  add(retypes || asked.lift || !asked.apply.empty(),
      [&](const Source& source) { return lift(asked, change, source); });
  for (const ProfileChoice& choice : asked.apply) {
    steps.emplace_back(
        [&, plugin = &choose_plugin(context, PluginKind::Transform, choice)](const Source& source) {
          return run_slot(*plugin, choice.options, &zt_transform::apply, source);
        });
  }
  add(retypes, std::bind_front(check_change, false));
  add(for_one, [&, runtime](const Source& source) {
    return change.prepared.emplace(prepare(*runtime, options, source));
  });
  add(!asked.include.empty() || !asked.exclude.empty(), select_step(asked.include, asked.exclude));
  add(!asked.rename.empty(), rename_step(asked.rename));
  add(retypes, [&](const Source& source) { return change.before.emplace(source); });
  if (!asked.dequantize.empty()) {
    steps.push_back(dequantize_step(context, asked.dequantize, change));
  }
  if (!asked.cast.empty()) {
    steps.push_back(cast_step(context, asked.cast, change));
  }
  add(!asked.imatrix.empty(), importance_step(asked.imatrix));
  change.first_own_step = steps.size();
  add(!asked.quantize.empty(), quantize_step(context, asked.quantize, change));
  add(retypes, update_types_step(change));
  add(for_one, [&, runtime](const Source& source) {
    return run_slot(*runtime, options, &zt_runtime::finish, source);
  });
  const Step set = settings_step(context.limits, asked.set, asked.unset);
  add(!asked.set.empty() || !asked.unset.empty(),
      change.follows_runtimes ? std::bind_front(update_keys, set) : set);
  add(for_one, [&, runtime](const Source& source) {
    return check_edit(*runtime, options, *change.prepared, source);
  });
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
