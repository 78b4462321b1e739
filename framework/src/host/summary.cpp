#include "host/registry.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"

namespace zt::host {
namespace {

// Indexed by zt_option_type.
constexpr std::array<std::string_view, 6> option_types = {"text", "bool",  "integer",
                                                          "size", "float", "input"};

// No struct will ever grow to this, so such a size is a field that was never set.
constexpr std::size_t largest_struct = 1U << 16;

// A struct at our size. `least` is where the last field that it cannot do without ends.
template <class Struct>
Struct sized_at_least(const Struct* theirs, std::size_t least, std::string_view type) {
  const std::size_t size = theirs->size;
  require_of_plugin(size >= least && size <= largest_struct && size % alignof(Struct) == 0,
                    "its {0} says that its size is {1}; set `size` to sizeof({0})", type, size);
  return bridge::read_struct(theirs);
}

Value text(const char* optional) { return optional != nullptr ? optional : ""; }

Value name(const char* required, std::string_view type) {
  require_of_plugin(required != nullptr && *required != '\0' && is_utf8(required),
                    "its {} has no name, or one that is not UTF-8", type);
  return required;
}

void require_slot(bool present, std::string_view type, std::string_view slot) {
  require_of_plugin(present, "its {0} has no `{1}`, or a `size` that leaves it out", type, slot);
}

template <class Item, class Describe>
Value list(const Item* const* items, Describe describe) {
  return map_to_array(bridge::list_of(items), describe);
}

Value option(const zt_option* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_option, type), "zt_option");
  // The type of a later version is passed on as the text that the user gave.
  const zt_option_type type = ours.type < option_types.size() ? ours.type : 0;
  Value fields =
      Value::map({{"name", name(ours.name, "zt_option")},
                  {"type", option_types.at(type)},
                  {"default", ours.default_value != nullptr ? ours.default_value : Value()},
                  {"help", text(ours.help)},
                  {"choices", list(ours.choices, text)},
                  {"repeats", Value::boolean(ours.repeats)}});
  fields = ours.minimum != nullptr ? with_entry(fields, "minimum", ours.minimum) : fields;
  return ours.maximum != nullptr ? with_entry(fields, "maximum", ours.maximum) : fields;
}

Value magic(const zt_magic* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_magic, bytes) + sizeof(zt_str), "zt_magic");
  require_slot(ours.bytes.data != nullptr && ours.bytes.size != 0, "zt_magic", "bytes");
  return Value::map(
      {{"offset", Value::integer(ours.offset)}, {"base64", to_base64(bridge::view(ours.bytes))}});
}

template <class Slot>
Value::Entry trait(std::string_view name, Slot slot) {
  return {name, Value::boolean(slot != Slot())};
}

Value item(const Value& its_name, const zt_option* const* options,
           std::vector<Value::Entry> fields = {}, std::vector<Value::Entry> traits = {}) {
  fields.emplace(fields.begin(), "name", its_name);
  fields.emplace_back("options", list(options, option));
  fields.emplace_back("traits", Value::map(std::move(traits)));
  return Value::map(std::move(fields));
}

Value provider(const zt_provider* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_provider, find_interface), "zt_provider");
  require_slot(ours.open != nullptr, "zt_provider", "open");
  return item(name(ours.name, "zt_provider"), ours.options,
              {{"extensions", list(ours.extensions, text)}, {"markers", list(ours.markers, text)}},
              {{"magics", list(ours.magics, magic)},
               trait("probe", ours.probe),
               trait("secondary", ours.secondary),
               trait("container", ours.container),
               trait("recognize", ours.recognize)});
}

Value sink(const zt_sink* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_sink, write), "zt_sink");
  require_slot(ours.plan != nullptr, "zt_sink", "plan");
  return item(name(ours.name, "zt_sink"), ours.options,
              {{"extensions", list(ours.extensions, text)}},
              {trait("repository", ours.repository)});
}

Value store(const zt_store* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_store, list), "zt_store");
  require_slot(ours.open != nullptr, "zt_store", "open");
  return item(name(ours.scheme, "zt_store"), ours.options);
}

Value transform(const zt_transform* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_transform, apply), "zt_transform");
  require_slot(ours.apply != nullptr, "zt_transform", "apply");
  return item(name(ours.name, "zt_transform"), ours.options, {}, {trait("lifts", ours.lifts)});
}

Value recipe(const zt_recipe* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_recipe, choose), "zt_recipe");
  require_slot(ours.choose != nullptr, "zt_recipe", "choose");
  return item(name(ours.name, "zt_recipe"), ours.options);
}

Value runtime(const zt_runtime* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_runtime, options), "zt_runtime");
  return item(name(ours.name, "zt_runtime"), ours.options, {{"format", text(ours.format)}});
}

template <class Struct>
Value profile(const Struct& ours, std::string_view type, const zt_option* const* options,
              std::vector<Value::Entry> traits = {}) {
  require_slot(ours.id != nullptr || ours.descriptor != nullptr, type, "descriptor");
  return item(text(ours.id), options, {{"descriptor", text(ours.descriptor)}}, std::move(traits));
}

Value layout(const zt_layout* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_layout, options), "zt_layout");
  return profile(ours, "zt_layout", ours.options,
                 {trait("metadata_rules", ours.check), trait("data_rules", ours.check_data)});
}

Value logical_type(const zt_logical_type* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_logical_type, check), "zt_logical_type");
  return profile(ours, "zt_logical_type", nullptr, {trait("data_rules", ours.check)});
}

Value encoding(const zt_encoding* theirs) {
  const auto ours = sized_at_least(theirs, offsetof(zt_encoding, options), "zt_encoding");
  return profile(ours, "zt_encoding", ours.options);
}

template <auto List, auto Summarize>
constexpr KindInfo kind(std::string_view key, std::string_view noun,
                        std::string_view verb = "has") {
  return {key, noun, verb, [](const zt_plugin& plugin) { return list(plugin.*List, Summarize); },
          [](const zt_plugin& plugin, std::size_t index) -> const void* {
            return (plugin.*List)[index];
          }};
}

}  // namespace

constexpr std::array<KindInfo, kind_count> kinds = {
    kind<&zt_plugin::providers, provider>("providers", "the format", "reads"),
    kind<&zt_plugin::sinks, sink>("sinks", "the format", "writes"),
    kind<&zt_plugin::stores, store>("stores", "the scheme"),
    kind<&zt_plugin::transforms, transform>("transforms", "the transform"),
    kind<&zt_plugin::recipes, recipe>("recipes", "the recipe"),
    kind<&zt_plugin::runtimes, runtime>("runtimes", "the runtime"),
    kind<&zt_plugin::types, logical_type>("types", "the type"),
    kind<&zt_plugin::layouts, layout>("layouts", "the layout"),
    kind<&zt_plugin::encodings, encoding>("encodings", "the encoding"),
};

zt_plugin enter(zt_plugin_entry_function entry) {
  const zt_plugin* theirs = nullptr;
  try {
    theirs = entry(bridge::host_services());
  } catch (...) {
    fail(ErrorKind::Plugin, "an exception escaped from its entry function");
  }
  require_of_plugin(theirs != nullptr, "it declined this host: its entry function returned NULL");
  // Every major version starts with `size` and `abi_major`.
  const zt_plugin ours = sized_at_least(theirs, offsetof(zt_plugin, name), "zt_plugin");
  require_of_plugin(ours.abi_major == ZT_ABI_MAJOR,
                    "it was built for major version {} of the plugin interface, and this host has "
                    "version {}; get a build of it for this host",
                    ours.abi_major, ZT_ABI_MAJOR);
  return ours;
}

Value summarize(const zt_plugin& plugin) {
  std::vector<Value::Entry> fields = {{"name", name(plugin.name, "zt_plugin")},
                                      {"version", text(plugin.version)},
                                      {"requires", list(plugin.required_features, text)}};
  for (const KindInfo& row : kinds) {
    fields.emplace_back(row.list, row.summarize(plugin));
  }
  return Value::map(std::move(fields));
}

std::vector<OptionInfo> options_of(const Value& field) {
  return map_to_vector(items_of(field), [](const Value& item) {
    const auto type = std::ranges::find(option_types, text_of(item["type"])) - option_types.begin();
    return OptionInfo{
        .name = text_of(item["name"]),
        .type = type < std::ssize(option_types) ? static_cast<zt_option_type>(type) : 0,
        .default_value = std::optional<std::string>(item["default"].as_text()),
        .help = text_of(item["help"]),
        .choices = texts_of(item["choices"]),
        .repeats = item["repeats"].as_bool().value_or(false),
        .minimum = text_of(item["minimum"]),
        .maximum = text_of(item["maximum"])};
  });
}

}  // namespace zt::host
