// Source::open and history(): from a path to a provider's catalog, and on to a Source.
#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "convert/input.hpp"
#include "origin/record.hpp"
#include "source/state.hpp"
#include "store/remote.hpp"
#include "store/url.hpp"

namespace zt {
namespace {

// Such a save holds a placeholder for each parameter, and looks like a model.
void warn_of_placeholders(const Context& context, const Catalog& catalog) {
  std::vector<std::string> names;
  for (const TensorInfo& tensor : catalog.tensors) {
    if (tensor.shape.size() == 1 && tensor.shape[0] == 0) {
      const std::string last = tensor.name.substr(tensor.name.find_last_of("./") + 1);
      names.insert(names.end(), last == "weight" || last == "bias" ? 1 : 0, tensor.name);
    }
  }
  if (!names.empty()) {
    warn(context, fmt::format("{}: no values in {}; a save under DeepSpeed ZeRO-3 leaves such "
                              "placeholders unless it gathers the weights first",
                              catalog.path, join(names, 20)));
  }
}

// Located and sequential parts are fetched ahead; where the chunks of others lie is not known.
bool has_chunked_part(const Catalog& catalog) {
  return std::ranges::any_of(catalog.tensors, [](const TensorInfo& tensor) {
    return std::ranges::any_of(tensor.parts, [](const PartInfo& part) {
      return !part.location.store && part.reader && !part.reader->sequential();
    });
  });
}

Source open_input(const Context& context, Input input, const OpenOptions& given) {
  OpenOptions options = given;
  const auto is_hosts = [](const auto& option) { return option.first == "attachments"; };
  const auto globs =
      map_to_vector(take_if(options.options, is_hosts), &Options::value_type::second);
  const Entry& provider = choose_provider(context, input, options.format);
  zt_catalog opened = read_catalog(context, provider, input, options);
  if (!opened.redirect.empty()) {
    const Input inner = member_input(context, input, opened.redirect);
    options = {.options = given.options, .map = given.map};
    return with_input(context, inner, [&] { return open_input(context, inner, options); });
  }
  Catalog& catalog = opened.catalog;
  input.subfolders = opened.subfolders;

  const bool repository = catalog.kind == SourceKind::Repository;
  catalog.path = input.path;
  catalog.input_options = given.options;
  catalog.root =
      repository || catalog.files.empty() ? input.folder->path_of("") : catalog.files[0]->path();
  if (!input.file && !repository) {
    catalog.kind = SourceKind::Folder;
  }
  catalog.format = catalog.format.empty() ? provider.name : catalog.format;
  restore_catalog(context, catalog);
  catalog.format = provider.name;
  warn_of_placeholders(context, catalog);
  if (!repository && (!input.file || input.file->path() == catalog.index)) {
    collect_attachments(context, input, globs, catalog);
  } else {
    choose_attachments(globs, catalog);
  }
  // An edit may later put another attachment in a file's place.
  const auto inputs = std::make_shared<InputFiles>();
  for_each_store(catalog, [&](const Store& file) { inputs->add(file); });
  std::ranges::for_each(catalog.files, [](const auto& file) { require_finished(*file); });
  catalog.input_files.push_back(inputs);
  const Context reading =
      has_chunked_part(catalog) ? with_threads_for(input.path, context) : context;
  return SourceState::make(std::move(catalog), reading, options.map, opened.provenance,
                           std::move(opened.manifest), true);
}

// Calls body(input, options), where the options are without the stores' and have the path's ref.
template <class Body>
auto with_path(std::string_view path, OpenOptions options, const Context& context,
               const Body& body) {
  const Input input =
      in_file(without_secrets(path), [&] { return find_input(context, path, options.options); });
  return with_input(context, input, [&] { return body(input, options); });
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

Source Source::open(std::string_view path, const OpenOptions& options, const Context& context) {
  return with_path(path, options, context, std::bind_front(open_input, std::cref(context)));
}

Source Source::open(std::shared_ptr<const Store> store, const OpenOptions& options,
                    const Context& context) {
  const Input input = lone_input(std::move(store));
  return with_input(context, input, [&] { return open_input(context, input, options); });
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
