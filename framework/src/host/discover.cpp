// Seeking plugins, and turning PluginOptions into a registry.
#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <ranges>

#include "base/containers.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "host/registry.hpp"
#include "profiles/profile.hpp"

namespace zt::host {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view plugin_subfolder = "ztconvert/plugins";

// A program that runs with raised privileges takes no code from its caller's environment.
std::string_view variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

// Absolute, and without "." segments. Empty if `path` is, or if its working directory is gone.
std::string plain_path(const std::string& path) {
  std::error_code error;
  fs::path result;
  // ".." stays: after a symbolic link it does not undo the segment before it.
  for (const fs::path& segment : path.empty() ? fs::path() : fs::absolute(path, error)) {
    result = segment.empty() || segment == "." ? result : result / segment;
  }
  return error ? "" : result;
}

// The entries of ZT_PLUGIN_PATH, then the user's data folder.
std::vector<std::string> user_folders() {
  std::vector<std::string> folders;
  for (const auto& entry : variable("ZT_PLUGIN_PATH") | std::views::split(':')) {
    // Unlike in PATH, an empty entry is not the working directory.
    folders.push_back(plain_path({entry.begin(), entry.end()}));
  }
  // The XDG specification says to ignore a relative path.
  const fs::path stated = variable("XDG_DATA_HOME");
  const fs::path data = stated.is_absolute() ? stated : fs::path(variable("HOME")) / ".local/share";
  if (data.is_absolute()) {
    folders.push_back(data / plugin_subfolder);
  }
  return folders;
}

bool looks_like_plugin(const std::string& name) {
  return !name.starts_with('.') &&
         (name.ends_with(library_extension) || name.ends_with(text_extension) ||
          name.ends_with(architecture_extension));
}

// The libraries and descriptors directly in a folder, sorted; or `place` itself if it is a file.
// A folder that does not exist has none, and one that cannot be read is an error.
std::vector<std::string> plugin_files(const std::string& place) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry(place, error), end; !error && entry != end;
       entry.increment(error)) {
    if (looks_like_plugin(entry->path().filename())) {
      files.push_back(entry->path());
    }
  }
  if (error == std::errc::not_a_directory) {
    return looks_like_plugin(fs::path(place).filename()) ? std::vector{place} : files;
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    fail_system(error.value(), "list the folder", place);
  }
  std::ranges::sort(files);
  return files;
}

struct Candidate {
  std::shared_ptr<const Module> module{};
  std::string chosen_as{};                 // as the user named it; empty for one that was found
  mutable std::optional<Error> refusal{};  // of the last attempt to admit it
};

[[noreturn]] void fail_chosen(const Error& error, std::string_view name) {
  const ErrorKind kind = error.kind() == ErrorKind::NotFound ? error.kind() : ErrorKind::Plugin;
  throw Error(kind, "cannot use this plugin: " + error.cause()).in_file(name);
}

class Discovery {
 public:
  // `origin` is an entry function or a path.
  template <class Origin>
  void choose(const Origin& origin, const std::string& name) {
    try {
      const auto module = std::make_shared<const Module>(origin);
      module->load();
      chosen_.push_back({module, std::is_pointer_v<Origin> ? module->path() : name});
    } catch (const Error& error) {
      fail_chosen(error, name);
    }
  }

  // Several paths may lead to one file. One that leads nowhere fails when it is opened.
  bool is_new(const std::string& file) {
    const std::optional<FileId> id = local_file_id(file);
    return !id || files_seen_.insert(*id).second;
  }

  Discovery& search(const std::string& folder) {
    if (folders_seen_.insert(folder).second) {
      or_reject(folder, [&] {
        for (const std::string& file : plugin_files(folder)) {
          or_reject(file, [&] { consider(file); });
        }
      });
      admit_waiting();
    }
    return *this;
  }

  bool rejected_any() const { return !registry_.rejected.empty(); }

  // Those that the user chose come last, so that they override one claim and displace no more.
  PluginRegistry finish() && {
    waiting_.insert(waiting_.end(), chosen_.begin(), chosen_.end());
    admit_waiting();
    for (const Candidate& candidate : waiting_) {
      if (!candidate.chosen_as.empty()) {
        fail_chosen(*candidate.refusal, candidate.chosen_as);
      }
      registry_.rejected.emplace_back(candidate.module->path(), candidate.refusal->cause());
    }
    return std::move(registry_);
  }

 private:
  template <class Body>
  void or_reject(const std::string& path, const Body& body) {
    try {
      body();
    } catch (const Error& error) {
      registry_.rejected.emplace_back(path, error.cause());
    }
  }

  void consider(const std::string& file) {
    if (!is_new(file)) {
      return;
    }
    auto module = std::make_shared<const Module>(file);
    const Value& name = module->summary()["name"];
    for (const Candidate& other : chosen_) {
      require_of_plugin(!name.is_text() || name != other.module->summary()["name"],
                        "{} takes its place", other.module->path());
    }
    waiting_.push_back({std::move(module)});
  }

  bool admit(const Candidate& candidate) {
    try {
      registry_.admit(candidate.module, !candidate.chosen_as.empty());
      return true;
    } catch (const Error& error) {
      candidate.refusal = error;
      return false;
    }
  }

  // A plugin may need a profile that a later one describes.
  void admit_waiting() {
    while (std::erase_if(waiting_, std::bind_front(&Discovery::admit, this)) != 0) {
    }
  }

  PluginRegistry registry_;
  std::set<std::string> folders_seen_;
  std::set<FileId> files_seen_;
  std::vector<Candidate> chosen_;
  std::vector<Candidate> waiting_;
};

std::string search_note(const PluginRegistry& registry) {
  std::string note = registry.searched.empty()
                         ? "no folder was searched for plugins"
                         : "plugins were sought in " + join(registry.searched);
  for (const auto& [path, reason] : registry.rejected) {
    note += fmt::format("; {} was rejected ({})", path, reason);
  }
  return note + "; ZT_PLUGIN_PATH adds folders";
}

}  // namespace

std::string install_folder() {
  Dl_info info{};
  void* found = nullptr;
  ::dladdr1(plugin_subfolder.data(), &info, &found, RTLD_DL_LINKMAP);
  const auto* map = static_cast<const link_map*>(found);
  // The program itself has no name there.
  const char* file = map != nullptr && *map->l_name != '\0' ? map->l_name : "/proc/self/exe";
  std::error_code error;
  const fs::path real = fs::canonical(file, error);
  return (error ? fs::path(absolute_path(file)) : real).parent_path() / plugin_subfolder;
}

PluginRegistry discover(const PluginOptions& options) {
  Discovery discovery;
  for (const zt_plugin_entry_function entry : options.linked) {
    discovery.choose(entry, "(a linked plugin)");
  }
  for (const std::string& file : options.files) {
    if (discovery.is_new(file)) {
      discovery.choose(plain_path(file), file);
    }
  }
  static const std::string install = install_folder();
  std::vector<std::string> folders = map_to_vector(options.folders, plain_path);
  if (options.search) {
    std::ranges::copy(user_folders(), std::back_inserter(folders));
    folders.push_back(install);
  }
  std::erase(folders, "");
  // Only a chosen plugin may override, so what is installed makes its claims before the rest.
  if (std::ranges::count(folders, install) != 0) {
    std::error_code ignored;
    static const auto first_seen = fs::last_write_time(install, ignored);
    if (options.linked.empty() && options.files.empty() &&
        fs::last_write_time(install, ignored) == first_seen) {
      static const Discovery installed = std::move(Discovery().search(install));
      discovery = installed.rejected_any() ? Discovery() : installed;  // the cause may have passed
    }
    discovery.search(install);
  }
  for (const std::string& folder : folders) {
    discovery.search(folder);
  }
  PluginRegistry registry = std::move(discovery).finish();
  registry.searched = std::move(folders);
  Vocabulary::Impl::edit(registry.vocabulary).search_note = search_note(registry);
  return registry;
}

}  // namespace zt::host
