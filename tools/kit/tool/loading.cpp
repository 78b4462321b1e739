// The checks that run none of a plugin's code but its entry function.
#include <set>

#include <array>
#include "base/context.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "bridge/services.hpp"
#include "host/module.hpp"
#include "host/registry.hpp"
#include "kit/tool/entries.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/steps.hpp"
#include "profiles/profile.hpp"
#include "store/url.hpp"

namespace zt::kit {
namespace {

// The lists of a summary that came after release 1.0, and the step for each of their items.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> model_steps = {
    {{"transforms", transform_step}, {"recipes", recipe_step}, {"runtimes", runtime_step}}};

void check_exports(const Store& library) {
  std::vector<std::string> others = host::exported_symbols(library);
  if (std::erase(others, host::entry_name) == 0) {
    finding("it is not a plugin: it does not export {}", host::entry_name);
  }
  // Older linkers export these from every library.
  for (const char* name : {"_init", "_fini", "_edata", "_end", "__bss_start"}) {
    std::erase(others, name);
  }
  if (!others.empty()) {
    finding(
        "it also exports {}, which may be confused with the host's; build it with "
        "zt_add_plugin(), or link it with `pkg-config --libs zt-sdk`",
        join(others, 3));
  }
  for (const std::string& needed : host::needed_libraries(library)) {
    if (needed.starts_with("libzt.")) {
      finding("it links {}; a plugin reaches the host only through the table that it is given",
              needed);
    }
  }
}

void check_repeated_entry(zt_plugin_entry_function entry) {
  const zt_plugin first = host::enter(entry);
  const Value expected = host::summarize(first);
  run_workers(4, [&](unsigned) {
    for (int round = 0; round < 8; ++round) {
      if (host::summarize(host::enter(entry)) != expected) {
        finding("a later call of its entry function offers something else than the first");
      }
    }
  });
  if (host::summarize(first) != expected) {
    finding("a later call of its entry function changed what the first had given");
  }
}

void check_options(const Value& item, const std::string& owner) {
  const std::vector<OptionInfo> options = host::options_of(item["options"]);
  std::set<std::string> names;
  for (const OptionInfo& option : options) {
    if (!names.insert(option.name).second) {
      finding("{} declares the option '{}' twice", owner, option.name);
    }
    if (option.help.empty()) {
      finding("the option '{}' of {} has no help", option.name, owner);
    }
    for (const std::string& bound : {option.minimum, option.maximum}) {
      if (!bound.empty()) {
        resolve_options({&option, 1}, {{option.name, bound}}, owner);
      }
    }
  }
  resolve_options(options, {}, owner);  // parses the defaults
}

void check_extensions(const Value& item, const std::string& owner) {
  for (const std::string& extension : texts_of(item["extensions"])) {
    if (!extension.starts_with('.') || extension != to_lower(extension)) {
      finding("the extension '{}' of {} must be in lower case, with its dot", extension, owner);
    }
  }
}

void check_descriptors(const Context& context, const host::Module& module) {
  std::size_t offers = 0;
  for (const char* list : {"providers", "sinks", "stores", "layouts", "types", "encodings",
                           "transforms", "recipes", "runtimes"}) {
    for (const Value& item : items_of(module.summary()[list])) {
      const std::string name = text_of(item["name"]);
      const std::string owner = name.empty() ? fmt::format("one of its {}", list) : name;
      check_options(item, owner);
      check_extensions(item, owner);
      // The host ignores a misspelt field, and so the rule that it was meant to state.
      if (const std::string text = text_of(item["descriptor"]); !text.empty()) {
        parse_descriptor(text, /*strict=*/true);
      }
      ++offers;
    }
  }
  if (offers == 0) {
    finding("it offers nothing; is the `size` of its zt_plugin too small?");
  }
  for (const zt_sink* theirs : bridge::list_of(module.load().sinks)) {
    const zt_sink sink = bridge::read_struct(theirs);
    const char* json = sink.default_attributes;
    if (json != nullptr && !parse_json(json, context.limits).is_map()) {
      finding("the default attributes of the sink '{}' are no JSON object", sink.name);
    }
  }
}

// Says whether the library can be entered.
bool check_library(const std::string& path) {
  bool is_plugin = false;
  check("exports", [&] {
    const auto library = Store::open(path);
    host::build_id(*library);  // refuses what is no whole library
    const std::vector<std::string> symbols = host::exported_symbols(*library);
    is_plugin = std::ranges::count(symbols, host::entry_name) != 0;
    check_exports(*library);
  });
  return is_plugin && check("entry", [&] { host::Module(path).load(); });
}

void name_further_steps(const Subject& subject) {
  const Value summary = subject.module().summary();
  for (const std::string& format : formats_of(summary)) {
    report(Tag::Step, std::string(format_step) + format);
  }
  for (const char* list : {"types", "layouts", "encodings"}) {
    for (const Value& item : items_of(summary[list])) {
      report(Tag::Step, std::string(profile_step) + profile_id(item));
    }
  }
  for (const auto& [list, step] : model_steps) {
    for (const Value& item : items_of(summary[list])) {
      report(Tag::Step, std::string(step) + text_of(item["name"]));
    }
  }
  for (const Value& store : items_of(summary["stores"])) {
    report(Tag::Step, std::string(store_step) + text_of(store["name"]));
  }
  for (const std::string& url : subject.urls) {
    if (std::ranges::none_of(items_of(summary["stores"]), [&](const Value& store) {
          return text_of(store["name"]) == scheme_of(url);
        })) {
      check(without_secrets(url), [] { finding("the plugin has no store for this URL"); });
    }
  }
  if (subject.is_library()) {
    report(Tag::Step, smaller_host_step);
    report(Tag::Step, larger_host_step);
  }
}

}  // namespace

void check_loading(const Subject& subject) {
  const std::string path = absolute_path(subject.file);
  if (subject.is_library()) {
    if (!check_library(path)) {
      return;
    }
    check("repeated entry", [&] { check_repeated_entry(host::load_entry(path)); });
  }
  std::optional<Context> context;
  check("descriptors", [&] {
    context = subject.open();
    check_descriptors(*context, subject.module());
  });
  if (context) {
    name_further_steps(subject);
  }
}

}  // namespace zt::kit
