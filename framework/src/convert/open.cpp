// Source::open and history(): from a path to a provider's catalog, and on to a Source.
#include "base/containers.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "convert/input.hpp"
#include "origin/record.hpp"
#include "source/state.hpp"
#include "store/local.hpp"
#include "store/remote.hpp"
#include "store/url.hpp"
#include "zt/format.hpp"

struct zt_catalog {
  std::shared_ptr<const zt::ProviderCall> call;
  zt::Catalog catalog{};
};

namespace zt {
namespace {

void describe_checkpoint(zt_catalog* builder, const zt_checkpoint* theirs) {
  const zt_checkpoint checkpoint = bridge::read_struct(theirs);
  auto& [call, catalog] = *builder;
  catalog.kind = checkpoint.kind == ZT_SOURCE_REPOSITORY ? SourceKind::Repository
                 : checkpoint.kind == ZT_SOURCE_SHARDED  ? SourceKind::Sharded
                                                         : SourceKind::File;
  catalog.attributes = bridge::value_of(checkpoint.attributes);
  catalog.views = checkpoint.views;
  catalog.origin = bridge::value_of(checkpoint.origin);
  if (checkpoint.kind == ZT_SOURCE_REPOSITORY) {
    const std::string folder = call->source.folder->path_of("");
    call->inputs->set_repository(scheme_of(folder) ? folder : absolute_path(folder));
  } else if (checkpoint.file_count != 0) {
    call->inputs->clear();  // it has looked at others, only to choose these
  }
  catalog.files = map_to_vector(std::span(checkpoint.files, checkpoint.file_count), [](auto* file) {
    require_of_plugin(file != nullptr, "the plugin listed a file that is null");
    return file->store;
  });
  catalog.index = checkpoint.indexed && !catalog.files.empty() ? catalog.files[0]->path() : "";
}

void add_tensor(zt_catalog* builder, const zt_tensor* tensor) {
  auto& [call, catalog] = *builder;
  catalog.tensors.push_back(bridge::import_tensor(tensor, call, call->source.path));
  check_limit(call->job.context.limits, Limit::Tensors, catalog.tensors.size(),
              "the count of tensors");
}

void add_loss(zt_catalog* builder, zt_str kind, zt_str what) {
  builder->catalog.losses.push_back(
      {std::string(bridge::view(kind)), std::string(bridge::view(what))});
}

// Another format's option is no wrong call, unless the call named the format: the file decides.
void refuse_options_of_others(const Context& context, const Entry& chosen,
                              const OpenOptions& options) {
  for (const auto& option : options.options) {
    const auto declares = [&](const Entry& provider) {
      return find_named(provider.options, option.first) != nullptr;
    };
    const auto all = entries(context.plugins, PluginKind::Provider);
    if (const auto other = std::ranges::find_if(all, declares);
        options.format.empty() && !declares(chosen) && other != all.end()) {
      fail(ErrorKind::InvalidInput, "its format, {}, has no option '{}'; that is one of {}",
           chosen.name, option.first, other->name);
    }
  }
}

OpenedCatalog read_catalog(const Context& context, const Entry& provider, const Input& input,
                           const OpenOptions& options) {
  refuse_options_of_others(context, provider, options);
  if (!provider.slots) {
    resolve_options({}, options.options, "the zt reader");
    return open_zt(context, input.file, *input.folder, input.name, options);
  }
  const auto call = std::make_shared<ProviderCall>(context, provider, input, options.options);
  zt_catalog builder{call, {.input_files = {call->inputs}}};
  bridge::check(call->slots.open(call->slots.self, &call->job, &call->input, &builder));
  if (builder.catalog.files.empty() && input.file) {
    builder.catalog.files = {input.file};
  }
  return {std::move(builder.catalog), Provenance::Projection};
}

// The option `attachments` is the host's own.
std::vector<std::string> take_attachment_globs(Options& options) {
  const auto is_ours = [](const auto& option) { return option.first == "attachments"; };
  auto globs = map_to_vector(filtered(options, is_ours), &Options::value_type::second);
  std::erase_if(options, is_ours);
  return globs;
}

// Located and sequential parts are fetched ahead; where the chunks of others lie is not known.
bool has_chunked_part(const Catalog& catalog) {
  return std::ranges::any_of(catalog.tensors, [](const TensorInfo& tensor) {
    return std::ranges::any_of(tensor.parts, [](const PartInfo& part) {
      return !part.location.store && part.reader && !part.reader->sequential();
    });
  });
}

Source open_input(const Context& context, const Input& input, OpenOptions options) {
  Options given = options.options;
  const std::vector<std::string> globs = take_attachment_globs(options.options);
  const Entry& provider = choose_provider(context, input, options.format);
  auto [catalog, provenance, manifest] =
      read_catalog(context, provider, with_root(context, provider, input), options);
  catalog.format = provider.name;
  catalog.input_options = std::move(given);

  const bool repository = catalog.kind == SourceKind::Repository;
  catalog.path = input.path;
  catalog.root =
      repository || catalog.files.empty() ? input.folder->path_of("") : catalog.files[0]->path();
  if (!input.file && !repository) {
    catalog.kind = SourceKind::Folder;
  }
  restore_catalog(context, catalog);
  if (!repository && (!input.file || input.file->path() == catalog.index)) {
    collect_attachments(context, input, globs, catalog);
  } else {
    choose_attachments(globs, catalog);
  }
  // An edit may later put another attachment in a file's place.
  const auto inputs = std::make_shared<InputFiles>();
  for (const auto& file : catalog.files) {
    inputs->add(*file);
  }
  for (const Attachment& attachment : catalog.attachments) {
    inputs->add(*attachment.location.store);
  }
  catalog.input_files.push_back(inputs);
  const Context reading =
      has_chunked_part(catalog) ? with_threads_for(input.path, context) : context;
  return SourceState::make(std::move(catalog), reading, options.map, provenance,
                           std::move(manifest), true);
}

// The file that an error is about, if it is the input or lies in its folder.
std::shared_ptr<const Store> file_in_error(const Error& error, const Input& input) {
  if (error.path().empty() || error.path() == input.path) {
    return input.file;
  }
  const std::string root = input.folder->path_of("");
  const std::size_t start = error.path().starts_with(root) && root != "." ? root.size() : 0;
  const std::string name = error.path().substr(start);
  return !name.empty() && input.folder->path_of(name) == error.path() ? input.folder->find(name)
                                                                      : nullptr;
}

// A parser's complaint about a web page or a pointer file helps nobody: say what the file is.
Error explain(const Error& error, const Input& input) {
  const ErrorKind kind = error.kind();
  if (kind == ErrorKind::Malformed || kind == ErrorKind::Unsupported ||
      kind == ErrorKind::LimitExceeded) {
    try {
      const auto file = file_in_error(error, input);
      if (const auto what = file ? describe_non_checkpoint(*file) : std::nullopt) {
        return Error(ErrorKind::Malformed, *what, error.rule()).in_file(file->path());
      }
    } catch (const Error&) {
      return error.in_file(input.path);
    }
  }
  return error.in_file(input.path);
}

template <class Body>
auto with_input(const Input& input, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw explain(error, input);
  }
}

// Calls body(input, options), where the options are without the stores' and have the path's ref.
template <class Body>
auto with_path(std::string_view path, OpenOptions options, const Context& context,
               const Body& body) {
  const Input input =
      in_file(without_secrets(path), [&] { return find_input(context, path, options.options); });
  return with_input(input, [&] { return body(input, options); });
}

template <auto Slot, class... Args>
Value call_history(const Context& context, std::string_view path, const OpenOptions& options,
                   Args... args) {
  return with_path(path, options, context, [&](const Input& input, const OpenOptions& rest) {
    const Entry& provider = choose_provider(context, input, rest.format);
    const auto find = provider.slots ? provider.load<zt_provider>().find_interface : nullptr;
    const void* found =
        find != nullptr ? find(provider.load<zt_provider>().self, ZT_HISTORY_INTERFACE) : nullptr;
    const auto slot = found != nullptr
                          ? bridge::read_struct(static_cast<const zt_history*>(found)).*Slot
                          : nullptr;
    if (slot == nullptr) {
      fail(ErrorKind::Unsupported, "the format {} keeps no history{}", provider.name,
           found != nullptr ? " that can be changed so" : "");
    }
    ProviderCall call(with_threads_for(path, context), provider, input, rest.options);
    call.folder.writable = sizeof...(Args) != 0;
    zt_value* out = nullptr;
    bridge::check(slot(call.slots.self, &call.job, &call.input, args..., &out));
    return bridge::take(out);
  });
}

}  // namespace

const zt_catalog_api bridge::catalog_api = {sizeof(zt_catalog_api),
                                            guarded<describe_checkpoint>,
                                            guarded<add_tensor>,
                                            guarded<add_loss>,
                                            {},
                                            {}};

Source Source::open(std::string_view path, const OpenOptions& options, const Context& context) {
  return with_path(path, options, context, std::bind_front(open_input, std::cref(context)));
}

Source Source::open(std::shared_ptr<const Store> store, const OpenOptions& options,
                    const Context& context) {
  const Input input = lone_input(std::move(store));
  return with_input(input, [&] { return open_input(context, input, options); });
}

Value history(std::string_view path, const OpenOptions& options, const Context& context) {
  return call_history<&zt_history::log>(context, path, options);
}

Value create_tag(std::string_view path, std::string_view name, const OpenOptions& options,
                 const Context& context) {
  return call_history<&zt_history::tag>(context, path, options, bridge::str(name));
}

Value prune(std::string_view path, const PruneOptions& pruning, const OpenOptions& options,
            const Context& context) {
  if (pruning.keep == 0) {
    misuse({"keep", "N"}, "say how many commits of each branch to keep, at least 1");
  }
  return call_history<&zt_history::prune>(context, path, options, pruning.keep, pruning.dry_run);
}

}  // namespace zt
