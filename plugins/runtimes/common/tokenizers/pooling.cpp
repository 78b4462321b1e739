#include "pooling.hpp"

namespace zt::tokenizers {
namespace {

using sdk::Value;

struct Mode {
  std::uint32_t type;  // llama.cpp's
  std::string_view name;
  std::string_view flag;  // as older releases name it
};

constexpr std::array<Mode, 3> modes{{
    {1, "mean", "pooling_mode_mean_tokens"},
    {2, "cls", "pooling_mode_cls_token"},
    {3, "lasttoken", "pooling_mode_lasttoken"},
}};

Value type_of(const Value& settings) {
  std::vector<std::string> chosen;
  const Value named = settings["pooling_mode"];
  if (!named.is_null()) {
    chosen = named.is_array() ? sdk::names_in(named) : std::vector{sdk::text_or(named, "")};
  } else {
    for (const auto& [key, value] : sdk::entries_of(settings)) {
      if (key.starts_with("pooling_mode_") && sdk::is_set(value)) {
        chosen.push_back(key);
      }
    }
  }
  for (const Mode& mode : modes) {
    if (chosen.size() == 1 && (chosen[0] == mode.name || chosen[0] == mode.flag)) {
      return Value::integer(mode.type, ZT_KIND_U32);
    }
  }
  sdk::fail(ZT_ERROR_UNSUPPORTED,
            "llama.cpp pools by one of the mean, the first token and the "
            "last, and this asks for ",
            chosen.empty() ? "none" : sdk::quoted_list(chosen, 5));
}

Value module_entry(int index, std::string_view path, std::string_view type) {
  return Value::map({{"idx", Value::integer(index)},
                     {"name", Value::text(sdk::concat(index))},
                     {"path", Value::text(path)},
                     {"type", Value::text(sdk::concat("sentence_transformers.models.", type))}});
}

}  // namespace

Value read_pooling_type(const Folder& folder) {
  const Value modules = folder.read_json("modules.json");
  Value pooling_type;
  for (std::size_t i = 0; i < modules.size(); ++i) {
    const Value entry = modules.item(i);
    const std::string type(entry["type"].as_text("the type of a module in modules.json"));
    if (type.ends_with(".Pooling")) {
      const std::string file = sdk::text_or(entry["path"], "") + "/config.json";
      const Value settings = folder.read_json(file);
      if (settings.is_null()) {
        sdk::fail(ZT_ERROR_NOT_FOUND, "modules.json needs ", in_quotes(file), ", which is missing");
      }
      pooling_type = in_file(file, [&] { return type_of(settings); });
    } else if (!type.ends_with(".Transformer") && !type.ends_with(".Normalize")) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "llama.cpp would leave out the module ", in_quotes(type),
                "; to convert the model without it, take it out of modules.json");
    }
  }
  return pooling_type;
}

Value::Entries pooling_files(const Value& pooling_type, const Value& width) {
  const auto* const used = std::ranges::find(modes, sdk::number_or(pooling_type, 0), &Mode::type);
  if (used == modes.end()) {
    return {};
  }
  Value::Entries settings{{"word_embedding_dimension", width}};
  for (const Mode& mode : modes) {
    settings.emplace_back(mode.flag, Value::boolean(&mode == used));
  }
  return {{"modules.json", Value::array({module_entry(0, "", "Transformer"),
                                         module_entry(1, "1_Pooling", "Pooling")})},
          {"1_Pooling/config.json", Value::map(settings)}};
}

}  // namespace zt::tokenizers
