// Turns PluginOptions into a registry.
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/containers.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "host/registry.hpp"
#include "host/search.hpp"
#include "profiles/entry.hpp"

namespace zt::host {
namespace {

struct Candidate {
  std::shared_ptr<const Module> module{};
  std::string chosen_as{};  // as the user named it; empty for one that was found
  std::optional<Error> refusal{};
};

[[noreturn]] void fail_chosen(const Error& error, std::string_view name) {
  throw Error(error.kind() == ErrorKind::NotFound ? error.kind() : ErrorKind::Plugin,
              "cannot use this plugin: " + error.cause())
      .in_file(name);
}

class Discovery {
 public:
  void choose(zt_plugin_entry_function entry) {
    try {
      auto module = std::make_shared<const Module>(entry);
      chosen_.push_back({module, module->path()});
    } catch (const Error& error) {
      fail_chosen(error, "(a linked plugin)");
    }
  }

  void choose(const std::string& file) {
    try {
      if (is_new(file)) {
        auto module = std::make_shared<const Module>(absolute_path(file));
        module->load();
        chosen_.push_back({module, file});
      }
    } catch (const Error& error) {
      fail_chosen(error, file);
    }
  }

  void search(const std::string& folder) {
    if (!folders_seen_.insert(folder).second) {
      return;
    }
    or_reject(folder, [&] {
      for (const std::string& file : plugin_files(folder)) {
        or_reject(file, [&] { consider(file); });
      }
    });
  }

  // Those that the user chose come last, so that they override one claim and displace no more.
  PluginRegistry finish() && {
    std::vector<Candidate> waiting = std::move(found_);
    waiting.insert(waiting.end(), chosen_.begin(), chosen_.end());
    // A plugin may need a profile that a later one describes.
    for (std::size_t before = 0; before != waiting.size();) {
      before = waiting.size();
      waiting = admit_each(std::move(waiting));
    }
    for (const Candidate& candidate : waiting) {
      if (!candidate.chosen_as.empty()) {
        fail_chosen(*candidate.refusal, candidate.chosen_as);
      }
      registry_.rejected.push_back({candidate.module->path(), candidate.refusal->cause()});
    }
    return std::move(registry_);
  }

 private:
  // Several paths may lead to one file. One that leads nowhere fails when it is opened.
  bool is_new(const std::string& file) {
    struct stat status{};
    return ::stat(file.c_str(), &status) != 0 ||
           files_seen_.emplace(status.st_dev, status.st_ino).second;
  }

  template <class Body>
  void or_reject(const std::string& path, const Body& body) {
    try {
      body();
    } catch (const Error& error) {
      registry_.rejected.push_back({path, error.cause()});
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
    found_.push_back({std::move(module)});
  }

  // Gives those that were refused.
  std::vector<Candidate> admit_each(std::vector<Candidate> candidates) {
    std::vector<Candidate> refused;
    for (Candidate& candidate : candidates) {
      try {
        registry_.admit(candidate.module, !candidate.chosen_as.empty());
      } catch (const Error& error) {
        candidate.refusal = error;
        refused.push_back(std::move(candidate));
      }
    }
    return refused;
  }

  PluginRegistry registry_;
  std::set<std::string> folders_seen_;
  std::set<std::pair<dev_t, ino_t>> files_seen_;
  std::vector<Candidate> chosen_;
  std::vector<Candidate> found_;
};

std::string make_note(const PluginRegistry& registry) {
  std::string note = registry.searched.empty()
                         ? "no folder was searched for plugins"
                         : "plugins were sought in " + join(registry.searched);
  for (const auto& rejection : registry.rejected) {
    note += fmt::format("; {} was rejected ({})", rejection.path, rejection.reason);
  }
  return note + "; ZT_PLUGIN_PATH adds folders";
}

}  // namespace

PluginRegistry discover(const PluginOptions& options) {
  Discovery discovery;
  for (const zt_plugin_entry_function entry : options.linked) {
    discovery.choose(entry);
  }
  for (const std::string& file : options.files) {
    discovery.choose(file);
  }
  std::vector<std::string> folders = map_to_vector(options.folders, absolute_path);
  if (options.search) {
    std::ranges::copy(user_folders(), std::back_inserter(folders));
    folders.push_back(install_folder());
    // Only a chosen plugin may override, so what is installed makes its claims before the rest.
    discovery.search(folders.back());
  }
  for (const std::string& folder : folders) {
    discovery.search(folder);
  }
  PluginRegistry registry = std::move(discovery).finish();
  registry.searched = std::move(folders);
  set_search_note(registry.vocabulary, make_note(registry));
  return registry;
}

}  // namespace zt::host
