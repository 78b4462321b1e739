#include "convert/input.hpp"

#include "base/fail.hpp"
#include "base/value.hpp"
#include "store/folder.hpp"
#include "store/remote.hpp"
#include "store/url.hpp"

namespace zt {
namespace {

class NoFolder final : public Folder {
 public:
  std::string path_of(std::string_view name) const override { return std::string(name); }
  std::shared_ptr<const Store> open(std::string_view name) const override {
    fail_in_file(name, ErrorKind::NotFound, "a checkpoint in memory has no other files");
  }
  std::vector<std::string> list(std::string_view /*name*/) const override { return {}; }
  bool is_folder(std::string_view /*name*/) const override { return false; }
  zt_put_result put(std::string_view /*name*/, ByteSpan /*bytes*/, zt_put_condition /*condition*/,
                    std::string_view /*version*/) const override {
    refuse();
  }
  void remove(std::string_view /*name*/) const override { refuse(); }
  std::unique_ptr<Staging> stage(const StagingOptions& /*options*/) const override { refuse(); }

 private:
  [[noreturn]] static void refuse() { fail(ErrorKind::Unsupported, "there is no folder to write"); }
};

std::string as_folder(std::string_view path) {
  const bool remote = scheme_of(path).value_or("file") != "file";
  return std::string(path).insert(
      remote ? std::min(path.find_first_of("?#"), path.size()) : path.size(), "/");
}

// Null for a folder.
std::shared_ptr<const Store> open_unless_folder(const ResolvedPath& place) {
  try {
    if (place.name.empty()) {
      fail(ErrorKind::NotFound, "there is no such folder");
    }
    return place.folder->open(place.name);
  } catch (const Error& error) {
    const bool no_file =
        error.kind() == ErrorKind::NotFound || error.kind() == ErrorKind::InvalidInput;
    if (!no_file || !place.folder->is_folder(place.name)) {
      throw;
    }
    return nullptr;
  }
}

std::optional<std::string> pin(const Context& context, std::string_view path,
                               const Options& store_options) {
  const ResolvedPath place = resolve_path(context, path, store_options);
  return place.folder->pin(place.name);
}

Input locate(const Context& context, std::string_view path, const Options& store_options) {
  ResolvedPath place = resolve_path(context, path, store_options);
  auto file = open_unless_folder(place);
  if (!file && !place.name.empty()) {
    place = resolve_path(context, as_folder(path), store_options);
  }
  return {{}, place.folder, place.name, std::move(file), store_options};
}

}  // namespace

Options take_store_options(const Context& context, Options& options) {
  return take_if(options, [&](const auto& option) {
    return std::ranges::any_of(
        entries(context.plugins, PluginKind::Store),
        [&](const Entry& store) { return option.first.starts_with(store.name + "."); });
  });
}

ResolvedPath resolve_path(const Context& context, std::string_view path, Options store_options,
                          bool sync, std::string_view access) {
  if (path.empty() || path.find('\0') != std::string_view::npos) {
    fail(ErrorKind::InvalidInput, "a path is empty or has a NUL in it");
  }
  const auto scheme = scheme_of(path);
  if (scheme && scheme != "file") {
    const Entry* store = find_entry(context.plugins, PluginKind::Store, *scheme);
    if (store == nullptr) {
      throw missing_plugin(context.plugins, fmt::format("no plugin serves {}:// URLs", *scheme));
    }
    const Value options =
        resolve_options(store->options, take_options(store_options, *scheme + "."),
                        fmt::format("the {} store", *scheme));
    const auto folder = std::make_shared<RemoteFolder>(
        context, store->load<zt_store>(),
        access.empty() ? options : with_entry(options, "access", std::string(access)), path);
    return {folder, folder->named()};
  }
  auto [folder, name] = split_path(scheme ? file_url_path(path) : std::string(path));
  return {local_folder(folder, context, sync), std::move(name)};
}

Input find_input(const Context& context, std::string_view named, Options& options) {
  const Options store_options = take_store_options(context, options);
  const std::string path = pin(context, named, store_options).value_or(std::string(named));
  Input input;
  const auto is_missing = [&](const std::string& candidate) {
    return catch_error(ErrorKind::NotFound,
                       [&] { input = locate(context, candidate, store_options); });
  };
  if (const std::optional<Error> error = is_missing(path)) {
    const std::string_view searched = scheme_of(path) ? split_url(path).path : path;
    // A folder's name may hold an '@', and so may a ref. The longest folder that exists wins. An
    // '@' that pins the URL is the store's own.
    for (std::size_t at = searched.size(); !input.folder || input.file;) {
      at = searched.rfind('@', at - 1);
      if (at == 0 || at == std::string_view::npos) {
        throw Error(*error);
      }
      const std::string_view ref = searched.substr(at + 1);
      const std::string rest =
          std::string(path).erase(ref.data() - path.data() - 1, ref.size() + 1);
      if (or_nothing([&] { return !pin(context, rest, store_options); }) && !is_missing(rest) &&
          !input.file) {
        options.emplace_back("ref", ref.substr(0, ref.find_last_not_of('/') + 1));
      }
    }
  }
  input.path = without_secrets(named);
  return input;
}

Input member_input(const Context& context, const Input& outer, std::string_view name) {
  check_name(name);
  const std::string path = outer.folder->path_of(name);
  return name.empty() || name.ends_with('/') ? locate(context, path, outer.store_options)
                                             : Input{path, outer.folder, std::string(name),
                                                     outer.folder->open(name), outer.store_options};
}

Input lone_input(std::shared_ptr<const Store> file) {
  const std::string path = file->path();
  const std::string name = split_path(path).name;
  return {
      path, std::make_shared<NoFolder>(), name.empty() ? "(memory)" : name, std::move(file), {}};
}

std::shared_ptr<const Store> ProviderCall::open_url(std::string_view url, std::string_view access) {
  constexpr std::size_t most_kept = 4096;
  require_allowed(job.context.allowed_urls, url);
  const std::scoped_lock lock(mutex_);
  if (opened_.size() >= most_kept) {
    opened_.clear();
  }
  auto& store = opened_[fmt::format("{} {}", access, url)];
  if (!store) {
    const ResolvedPath place = resolve_path(job.context, url, source.store_options, true, access);
    store = place.folder->open(place.name);
    inputs->add(*store);
  }
  return store;
}

ProviderCall::ProviderCall(const Context& context, const Entry& provider, Input named,
                           const Options& options)
    : source(std::move(named)),
      slots(provider.load<zt_provider>()),
      job{context,
          {resolve_options(provider.options, options,
                           fmt::format("the {} reader", provider.name))}},
      folder{.folder = source.folder, .job = &job, .inputs = inputs.get()} {
  folder.open_url = std::bind_front(&ProviderCall::open_url, this);
  folder.parent = [this] {
    std::string path = source.folder->path_of("");
    path = scheme_of(path) ? split_path(path.erase(path.size() - 1)).folder : path + "/../";
    return resolve_path(job.context, path, source.store_options).folder;
  };
  input.folder = &folder;
  input.name = bridge::str(source.name);
  input.file = source.file ? &file.emplace(source.file, &job.context) : nullptr;
}

}  // namespace zt
