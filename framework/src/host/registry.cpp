#include "host/registry.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "profiles/profile.hpp"

namespace zt {

struct Plugins::Impl {
  // Empty for the default set. Every Context starts with that one and many replace it, so it is
  // sought only when it is first asked for something.
  std::optional<host::PluginRegistry> registry;
};

namespace host {
namespace {

std::vector<Entry> entries_of(const std::shared_ptr<const Module>& module, std::size_t kind,
                              bool chosen) {
  std::vector<Entry> found;
  for (const Value& item : items_of(module->summary()[kinds.at(kind).list])) {
    const std::function<const void*()> slots = [module, kind, index = found.size()] {
      try {
        return kinds.at(kind).item(module->load(), index);
      } catch (const Error& error) {
        fail(ErrorKind::Plugin, "the plugin {} is needed, but {}", module->path(), error.cause());
      }
    };
    // A descriptor in a text file has no name, and no code.
    found.push_back({text_of(item["name"]), module->path(), chosen, static_cast<PluginKind>(kind),
                     item, options_of(item["options"]), texts_of(item["extensions"]),
                     item["name"].is_text() ? slots : nullptr});
  }
  return found;
}

void add_entry(std::vector<Entry>& held, const Entry& entry, const KindInfo& kind) {
  const std::string what = fmt::format("{} '{}'", kind.noun, entry.name);
  if (const auto holder = std::ranges::find(held, entry.name, &Entry::name); holder != held.end()) {
    require_of_plugin(!holder->file.empty(), "{} is the library's own", what);
    require_of_plugin(holder->file != entry.file, "it offers {} twice", what);
    if (!displaces(entry, *holder, what)) {
      return;
    }
    held.erase(holder);
  }
  const auto is_plugins = [](const Entry& other) { return !other.file.empty(); };
  held.insert(entry.chosen ? std::ranges::find_if(held, is_plugins) : held.end(), entry);
}

Value describe(const PluginRegistry::Member& member, const Vocabulary& vocabulary) {
  const Value& summary = member.module->summary();
  const bool named = summary["name"].is_text() || member.profiles.empty();
  std::vector<Value::Entry> fields = {
      {"name", named ? text_of(summary["name"]) : member.profiles.front()},
      {"version", text_of(summary["version"])},
      {"path", member.module->path()}};
  for (const KindInfo& kind : std::span(kinds).first(first_profile_kind)) {
    const auto for_users = [](const Value& item) { return without_entry(item, "traits"); };
    fields.emplace_back(kind.list, map_to_array(items_of(summary[kind.list]), for_users));
  }
  std::vector<Value> profiles;
  for (const KindInfo& kind : std::span(kinds).subspan(first_profile_kind)) {
    for (const Value& item : items_of(summary[kind.list])) {
      const std::string& id = member.profiles.at(profiles.size());
      profiles.push_back(Value::map({{"id", id},
                                     {"kind", vocabulary.describe(id)["kind"]},
                                     {"options", Value::array(items_of(item["options"]))}}));
    }
  }
  fields.emplace_back("profiles", Value::array(std::move(profiles)));
  return Value::map(std::move(fields));
}

const PluginRegistry& registry_of(const Plugins& plugins) {
  if (plugins.impl().registry) {
    return *plugins.impl().registry;
  }
  static const PluginRegistry found = discover({});
  return found;
}

}  // namespace

void PluginRegistry::admit(const std::shared_ptr<const Module>& module, bool chosen) {
  // Version 1 of the interface defines no feature.
  if (const auto features = texts_of(module->summary()["requires"]); !features.empty()) {
    fail(ErrorKind::Plugin,
         "it requires the feature '{}', which this host lacks; use a later ztconvert",
         features.front());
  }
  std::map<std::size_t, std::vector<Entry>> changed;
  std::vector<Entry> profiles;
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    for (const Entry& entry : entries_of(module, kind, chosen)) {
      if (kind < first_profile_kind) {
        add_entry(changed.try_emplace(kind, entries.at(kind)).first->second, entry, kinds.at(kind));
      } else {
        profiles.push_back(entry);
      }
    }
  }
  members.push_back({module, add_profiles(vocabulary, profiles)});
  if (const Value& text = module->summary()["descriptor"]; text.is_text()) {
    architectures.emplace(chosen ? architectures.begin() : architectures.end(), module->path(),
                          text);
  }
  for (auto& [kind, held] : changed) {
    entries.at(kind) = std::move(held);
  }
}

}  // namespace host

Plugins::Plugins() : impl_(std::make_shared<const Impl>()) {}

Plugins::Plugins(const PluginOptions& options)
    : impl_(std::make_shared<const Impl>(Impl{host::discover(options)})) {}

const Vocabulary& Plugins::vocabulary() const { return host::registry_of(*this).vocabulary; }

Value Plugins::describe() const {
  const host::PluginRegistry& registry = host::registry_of(*this);
  std::vector<Value> plugins;
  std::vector<Value> architectures;
  const zt_job job{{.plugins = *this}, {}};
  auto rejected = registry.rejected;
  for (const auto& member : registry.members) {
    try {
      // A summary file cannot tell that a library which the plugin needs has gone.
      for (const zt_runtime* theirs : bridge::list_of(member.module->load().runtimes)) {
        const auto slots = bridge::read_struct(theirs);
        if (zt_value* list = nullptr; slots.architectures != nullptr) {
          bridge::check(slots.architectures(slots.self, &job, &list));
          std::ranges::copy(items_of(bridge::take(list)), std::back_inserter(architectures));
        }
      }
      plugins.push_back(host::describe(member, registry.vocabulary));
    } catch (const Error& error) {
      rejected.emplace_back(member.module->path(), error.cause());
    }
  }
  const auto explain = [](const auto& rejection) {
    return Value::map({{"path", rejection.first}, {"reason", rejection.second}});
  };
  return Value::map(
      {{"plugins", Value::array(std::move(plugins))},
       {"architectures", Value::array(std::move(architectures))},
       {"rejected", map_to_array(rejected, explain)},
       {"searched", Value::array({registry.searched.begin(), registry.searched.end()})}});
}

Value architecture_files(const Plugins& plugins) {
  return Value::map(host::registry_of(plugins).architectures);
}

const Entry& own_format() {
  static const Entry format{.name = "zt", .extensions = {".zt"}};
  return format;
}

bool has_extension(const Entry& format, std::string_view name) {
  return std::ranges::any_of(
      format.extensions,
      [lower = to_lower(name)](const std::string& ending) { return lower.ends_with(ending); });
}

std::span<const Entry> entries(const Plugins& plugins, PluginKind kind) {
  return host::registry_of(plugins).entries.at(static_cast<std::size_t>(kind));
}

const Entry* find_entry(const Plugins& plugins, PluginKind kind, std::string_view name) {
  return find_named(entries(plugins, kind), name);
}

const Entry& require_entry(const Plugins& plugins, PluginKind kind, std::string_view name) {
  if (const Entry* found = find_entry(plugins, kind, name)) {
    return *found;
  }
  const std::vector<std::string> names = map_to_vector(entries(plugins, kind), &Entry::name);
  const host::KindInfo& info = host::kinds.at(static_cast<std::size_t>(kind));
  throw missing_plugin(plugins,
                       fmt::format("no plugin {} {} '{}'{}{}", info.verb, info.noun, name,
                                   names.empty() ? "" : ", only ", join(names)),
                       "Usage");
}

Error missing_plugin(const Plugins& plugins, std::string_view cause, std::string rule) {
  return Error(ErrorKind::Unsupported,
               fmt::format("{}; {}", cause, plugins.vocabulary().impl().search_note),
               std::move(rule))
      .with_remedy("plugin", "FILE");
}

}  // namespace zt
