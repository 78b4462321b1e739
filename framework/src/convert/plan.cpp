// Choosing the sink, fitting the model to it, and learning what would be written and lost.
#include "convert/plan.hpp"

#include <fmt/format.h>

#include <unordered_set>

#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "compute/computation.hpp"
#include "origin/record.hpp"
#include "source/state.hpp"
#include "store/remote.hpp"
#include "store/url.hpp"
#include "transform/model_job.hpp"
#include "transform/steps.hpp"

namespace zt {
namespace {

bool has_input_option(const Catalog& catalog, std::string_view name) {
  return std::ranges::count(catalog.input_options, name, &Options::value_type::first) != 0;
}

// Whether the source is a version, named by its ref, of the repository at `target`.
bool is_version_of(const Catalog& catalog, std::string_view target) {
  if (catalog.kind != SourceKind::Repository || !has_input_option(catalog, "ref")) {
    return false;
  }
  std::string folder = scheme_of(target) == "file" ? file_url_path(target) : std::string(target);
  folder += folder.ends_with('/') ? "" : "/";
  return is_inside(folder, catalog.root) && is_inside(catalog.root, folder);
}

const Entry& choose_format(const Source& source, std::string_view target, std::string_view format) {
  const Catalog& catalog = source.catalog();
  const Plugins& plugins = source.context().plugins;
  if (!format.empty() || is_version_of(catalog, target)) {
    return require_entry(plugins, PluginKind::Sink, format.empty() ? catalog.format : format);
  }
  const auto sinks = entries(plugins, PluginKind::Sink);
  for (const Entry& sink : sinks) {
    if (has_extension(sink, target.substr(0, target.find_last_not_of('/') + 1))) {
      return sink;
    }
  }
  const Entry* runtime = find_entry(plugins, PluginKind::Runtime, catalog.runtime);
  if (runtime != nullptr &&
      (target.ends_with('/') || runtime->load<zt_runtime>().outputs != ZT_OUTPUTS_FOLDERS)) {
    return require_entry(plugins, PluginKind::Sink, text_of(runtime->summary["format"]));
  }
  const Entry* home = find_entry(plugins, PluginKind::Sink,
                                 catalog.origin["format"].as_text().value_or(catalog.format));
  if (home == nullptr || !target.ends_with('/')) {
    misuse({"to", "FORMAT"},
           "its name does not tell the format, which may be {}; a folder ends in '/'",
           join(map_to_vector(sinks, &Entry::name)));
  }
  return *home;
}

// Of several, one whose model it is already. Empty if such an output is for nobody.
std::string runtime_for(const Source& source, const Entry& format, bool is_folder) {
  std::string name;
  for (const Entry& runtime : entries(source.context().plugins, PluginKind::Runtime)) {
    if (text_of(runtime.summary["format"]) == format.name &&
        runtime.load<zt_runtime>().outputs >= (is_folder ? ZT_OUTPUTS_FOLDERS : ZT_OUTPUTS_ALL) &&
        (name.empty() || is_claimed(source, runtime.name))) {
      name = runtime.name;
    }
  }
  return name;
}

// A lone file with the others of its folder, if a config among them says what the model is. A model
// that has left its config behind is given as it is.
std::optional<Source> with_side_files(const Source& source) {
  Catalog catalog = source.catalog();
  Options none;
  // A URL is not opened again: its store's options and the commit that it was pinned to would be
  // lost.
  const auto remote = catalog.files.empty() ? nullptr : RemoteFolder::of(*catalog.files[0]);
  if (!remote && scheme_of(catalog.path).value_or("file") != "file") {
    return std::nullopt;
  }
  const auto file = remote && catalog.kind <= SourceKind::Sharded ? catalog.files[0] : nullptr;
  const Input input = remote ? Input{catalog.path, remote, split_path(catalog.root).name, file}
                             : find_input(source.context(), catalog.path, none);
  const auto left = map_to_vector(catalog.other_files, &OtherFile::name);
  const auto names = input.file && left.empty() ? input.folder->list("") : left;
  const auto roles = file_roles(source.context(), input.folder, "", names);
  const bool has_config = std::ranges::count(roles, ZT_ROLE_CONFIG) != 0;
  if (!has_config || !left.empty()) {
    return has_config ? std::optional(source) : std::nullopt;
  }
  collect_attachments(source.context(), input, {}, catalog);
  return SourceState::derive(source, std::move(catalog));
}

// Sets `name` to the runtime that the output is for, and gives the source with what that needs.
Source choose_runtime(const Source& source, std::string& name, std::string_view target,
                      const ConvertOptions& options) {
  const auto usual = [&](bool is_folder) {
    const auto sink = [&] { return &choose_format(source, target, options.format); };
    return runtime_for(source, *in_file(without_secrets(target), sink), is_folder);
  };
  const bool is_named = !name.empty();
  name = is_named
             ? name
             : usual(options.in_place ? has_side_files(source.catalog()) : target.ends_with('/'));
  if (name.empty() || name == "none" || is_claimed(source, options.in_place ? name : "")) {
    return source;
  }
  if (options.in_place && is_named) {
    fail(ErrorKind::InvalidInput, "an edit in place converts no model for {}", name);
  }
  const bool may_look = !options.in_place && (is_named || !usual(false).empty());
  const auto whole = may_look ? or_nothing([&] { return with_side_files(source); }) : std::nullopt;
  const bool left_config = whole && !source.catalog().other_files.empty();
  name = is_named || left_config || (whole && is_claimed(*whole)) ? name : "";
  return whole && !name.empty() ? *whole : source;
}

void check_options(const SinkTraits& sink, const ConvertOptions& options) {
  const auto refuse = [&](bool wrong, std::string_view what) {
    if (wrong) {
      misuse({"to", "zt"}, "the format {} has no use for {}", sink.format, what);
    }
  };
  refuse(options.max_shard_size != 0 && !sink.shards, "a shard size");
  refuse(options.alignment != 0 && !sink.aligns, "an alignment");
  refuse(!options.encode.name.empty() && !sink.encodes, "an encoding");
}

void check_readable(const Catalog& catalog) {
  const auto is_unreadable = [](const TensorInfo& tensor) { return !tensor.unreadable.empty(); };
  try {
    std::ranges::for_each(catalog.tensors, require_readable);
  } catch (const Error& error) {
    auto others = map_to_vector(filtered(catalog.tensors, is_unreadable), &TensorInfo::name);
    others.erase(others.begin());
    const std::string more = others.empty() ? "" : "; nor can these be read: " + join(others, 20);
    throw error.with_cause(error.cause() + more).in_file(catalog.path);
  }
}

void lose(Plan::Impl& plan, Loss loss) {
  if (!plan.options.dry_run) {
    require_allowed(plan.context, loss);
  }
  plan.report.losses.push_back(std::move(loss));
}

void lose_files(Plan::Impl& plan, std::span<const OtherFile> files) {
  constexpr std::size_t most_shown = 50;
  std::vector<std::string> reported;
  std::vector<std::string> doubtful;
  for (const OtherFile& file : files) {
    auto& names = file.kind == OtherFile::Kind::LeftBehind ? reported : doubtful;
    names.push_back(file.remark.empty() ? file.name : file.name + " (" + file.remark + ")");
  }
  if (!doubtful.empty()) {
    try {
      lose(plan, {"files", join(doubtful, most_shown) + ", which may be private or may be needed"});
    } catch (const Error& error) {
      throw error.with_remedy("input_options", "attachments=GLOB");
    }
  }
  if (!reported.empty()) {
    lose(plan, {"files", join(reported, most_shown), false});
  }
}

// What an earlier run left in the input's folder under the output's name is not the input's.
bool is_output(const Plan::Impl& plan, const std::string& path) {
  const auto [folder, name] = split_path(path);
  const std::string output = plan.place.folder->path_of("");
  if (plan.place.name.empty()) {
    return is_inside(path, output) && !is_inside(plan.catalog.root, output);
  }
  return plan.sink->parse_name(name).output == plan.place.name && is_inside(path, output) &&
         is_inside(output, folder);
}

// A model file gets a trainer's state only if that was asked for: now, or when the input was made.
void leave_trainer_state(const Plan::Impl& plan, std::vector<Attachment>& taken,
                         std::vector<OtherFile>& left) {
  const auto names = map_to_vector(taken, &Attachment::name);
  const auto roles = file_roles(plan.context, plan.place.folder, "", names);
  std::size_t index = 0;
  for (Attachment& file : std::exchange(taken, {})) {
    const auto chooses = [&](const auto& option) {
      return option.first == "attachments" && glob_matches(option.second, file.name);
    };
    const bool goes =
        roles[index++] != ZT_ROLE_TRAINER ||
        std::ranges::any_of(plan.catalog.input_options, chooses) ||
        (plan.catalog.format == plan.format.name && file.location.store->identity().url.empty());
    goes ? taken.push_back(std::move(file)) : left.push_back({file.name, file.location});
  }
}

// Gives the attachments that go into the output itself.
std::vector<Attachment> choose_files(Plan::Impl& plan) {
  const bool in_place = plan.options.in_place;
  const bool copies = in_place ? has_side_files(plan.catalog)
                               : plan.place.name.empty() && !plan.sink->traits.repository;
  std::vector<Attachment> taken = plan.catalog.attachments;
  std::vector<OtherFile> left;
  if (!copies && (plan.sink->traits.holds & ZT_HOLDS_FILES) == 0) {
    leave_trainer_state(plan, taken, left);
  }
  for (const OtherFile& file : plan.catalog.other_files) {
    const bool unknown = file.kind == OtherFile::Kind::Unknown;
    if ((in_place && copies) || (unknown && is_output(plan, file.location.store->path()))) {
      continue;
    }
    if (unknown && copies) {
      taken.push_back({file.name, file.location});
    } else {
      left.push_back(file);
    }
  }
  lose_files(plan, left);
  for (const auto& [name, location] : taken) {
    plan.report.attachments.push_back({name, location.length});
  }
  plan.attachments = copies ? std::exchange(taken, {}) : std::vector<Attachment>();
  std::erase_if(plan.attachments, [&](const Attachment& file) {
    return in_place && file_id(*file.location.store) == plan.place.folder->status(file.name).id;
  });
  return taken;
}

// Asks a sink of its own, whose warnings the real plan will repeat.
bool keeps_order(const Plan::Impl& plan, const Model& model) {
  Context quiet = plan.context;
  quiet.warn = nullptr;
  const SinkTarget target{plan.place.name, plan.place.folder, plan.options, [](const Loss&) {}};
  const auto trial = plan.new_sink(quiet);
  trial->plan(model, target);
  return trial->keeps_order();
}

void plan_output(Plan::Impl& plan) {
  ConvertReport& report = plan.report;
  if (plan.place.name.empty() && plan.place.folder->status("").kind == FileStatus::Kind::File) {
    fail(ErrorKind::InvalidInput, "this output is a folder, but a file is in its place");
  }
  if (plan.target.repository) {
    plan.check_overwrite();
    plan.sink->plan(plan.model, plan.target);
    report.files = {{without_secrets(plan.path), report.tensor_bytes}};
    return;
  }
  plan.files = plan.sink->plan(plan.model, plan.target);
  plan.name =
      plan.place.name.empty() ? plan.sink->parse_name(plan.files[0].path).output : plan.place.name;
  plan.check_overwrite();
  for (const WrittenFile& file : plan.files) {
    report.files.push_back({plan.place.folder->path_of(file.path), file.size});
  }
  for (const auto& [name, location] : plan.attachments) {
    report.files.push_back({plan.place.folder->path_of(name), location.length});
  }
}

}  // namespace

Plan::Impl::Impl(Source from, std::string_view to, ConvertOptions how)
    : source(std::move(from)),
      path(to),
      options(std::move(how)),
      store_options(take_store_options(context, options.options)),
      format(choose_format(source, to, options.format)),
      sink(new_sink(context)) {
  const SinkTraits& traits = sink->traits;
  check_options(traits, options);
  check_readable(catalog);
  const bool add_slash = traits.repository && !path.empty() && !path.ends_with('/');
  if (options.in_place && scheme_of(path).value_or("file") != "file") {
    misuse("only a local disk can replace a model in place, whole or not at all");
  }
  place = resolve_path(context, add_slash ? path + "/" : path, store_options, options.sync);
  const std::vector<Attachment> embedded = in_file(catalog.path, [&] {
    std::ranges::for_each(catalog.losses, std::bind_front(lose, std::ref(*this)));
    return choose_files(*this);
  });
  target = {place.name, traits.repository ? place.folder : nullptr, options,
            std::bind_front(lose, std::ref(*this))};
  if (catalog.format == format.name && is_version_of(catalog, place.folder->path_of(""))) {
    target.source_root = catalog.files.at(0)->path();
    target.source_unchanged = SourceState::of(source).from_files && options.origin &&
                              !has_input_option(catalog, "attachments");
  }
  model = fit_model(context, catalog, traits,
                    {.record = options.origin,
                     .attachments = embedded,
                     .lose = target.lose,
                     .keeps_order = std::bind_front(keeps_order, std::cref(*this))});
  report.format = traits.format;
  report.tensors = catalog.tensors.size();
  for (const TensorInfo& tensor : catalog.tensors) {
    for (const PartInfo& part : tensor.parts) {
      report.tensor_bytes += part.length;
    }
  }
  plan_output(*this);
  if (options.dry_run) {
    std::ranges::move(range_losses(context, catalog, true), std::back_inserter(report.losses));
  }
}

std::string Plan::Impl::fingerprint() const {
  Hasher hasher(DigestAlgorithm::Xxh3);
  const auto add = [&](const auto&... fields) {
    (hasher.update(as_bytes(fmt::format("{}\n", fields))), ...);
  };
  add(format.name, to_json(model.attributes));
  for (const WrittenFile& file : files) {
    add(file.path, file.size);
  }
  std::unordered_set<const Store*> seen = {nullptr};
  for (const TensorInfo& tensor : model.tensors) {
    add(tensor.name, tensor.layout, fmt::to_string(fmt::join(tensor.shape, ",")));
    for_each_part_read(tensor, [&](const TensorInfo& /*owner*/, const PartInfo& part) {
      add(to_string(part.dtype), part.type, part.length, part.digest, part.location.offset);
      if (const Store* store = part.location.store.get(); seen.insert(store).second) {
        add(store->size(), store->identity().etag, store->identity().modified);
      }
    });
  }
  return hasher.finish();
}

Plan::Plan(const Source& source, std::string_view target, const ConvertOptions& options)
    : impl_(in_file(without_secrets(target),
                    [&] { return std::make_shared<Impl>(source, target, options); })) {}

const ConvertReport& Plan::report() const { return impl_->report; }

std::string Plan::fingerprint() const { return impl_->fingerprint(); }

Source transform_for(const Source& source, Transforms transforms, std::string_view target,
                     const ConvertOptions& options) {
  const Source whole = choose_runtime(source, transforms.runtime.name, target, options);
  return transform(whole, transforms);
}

std::vector<Source> transform_each(const Source& source, Transforms transforms,
                                   std::span<const ProfileChoice> recipes, std::string_view target,
                                   const ConvertOptions& options) {
  const Source whole = choose_runtime(source, transforms.runtime.name, target, options);
  return transform_all(whole, map_to_vector(recipes, [&](const ProfileChoice& recipe) {
                         Transforms variant = transforms;
                         variant.quantize.push_back({.profile = recipe});
                         return variant;
                       }));
}

ConvertReport convert(const Source& source, std::string_view target,
                      const ConvertOptions& options) {
  Plan plan(source, target, options);
  return options.dry_run ? plan.report() : plan.publish();
}

}  // namespace zt
