#include "lift/settings.hpp"

#include <cctype>

namespace zt::lift {
namespace {

using sdk::Value;
using std::literals::operator""sv;

constexpr std::string_view config_name = "config.json";
constexpr std::string_view gptq_name = "quantize_config.json";
constexpr std::string_view modelopt_name = "hf_quant_config.json";
constexpr std::string_view usual_key = "quantization_config";
constexpr std::string_view mlx_key = "quantization";
constexpr std::string_view older_key = "compression_config";  // of compressed-tensors

Value parse_object(const sdk::Job& job, std::string_view text, std::string_view place) try {
  Value object = job.parse_json(text);
  if (!object.is_map() && !object.is_null()) {
    sdk::fail(ZT_ERROR_MALFORMED, "it is no JSON object");
  }
  return object;
} catch (sdk::Error& error) {
  error.cause =
      sdk::concat(place, " says how the model is quantized, and cannot be read: ", error.cause);
  throw;
}

bool is_config(std::string_view name) { return name.substr(name.rfind('/') + 1) == config_name; }

// Null if there is no such file, or none that speaks of quantization.
Value read_file(const sdk::Job& job, const sdk::Source& source, std::string_view name) {
  const auto text = source.attachment(job, name);
  const bool matters = text && (!is_config(name) || text->find(mlx_key) != std::string::npos ||
                                text->find(older_key) != std::string::npos);
  return matters ? parse_object(job, *text, name) : Value();
}

Settings with_method(const Settings& settings, std::string_view method) {
  return settings.has("quant_method")
             ? settings
             : settings.with(Value::map({{"quant_method", Value::text(method)}}));
}

// Metadata that holds only text has the settings as JSON.
Settings settings_in(const sdk::Job& job, const Value& section) {
  if (const Settings mlx(section[mlx_key]); mlx.has("bits") && mlx.has("group_size")) {
    return with_method(mlx, "mlx");
  }
  const Value stated = section[section[usual_key].is_null() ? older_key : usual_key];
  const Settings settings(stated.is_text() ? parse_object(job, stated.as_text(), usual_key)
                                           : stated);
  const bool is_bitsandbytes = settings.has("load_in_4bit") || settings.has("load_in_8bit");
  return is_bitsandbytes ? with_method(settings, "bitsandbytes") : settings;
}

// Either file may lack a key that decides what the zero points mean.
Settings merge_gptq(const Settings& stated, const Value& file) {
  Value::Entries missing;
  for (const auto& [key, value] : sdk::entries_of(file)) {
    const bool decides = key == "bits" || key == "group_size" || key == "checkpoint_format";
    if (!stated.has(key)) {
      missing.emplace_back(key, value);
    } else if (decides && !value.is_null() && !(stated[key] == value)) {
      stated.refuse(key, sdk::concat(value.to_json(), ", as in ", gptq_name));
    }
  }
  return with_method(stated.with(Value::map(missing)), "gptq");
}

Value without_settings(const Value& config) {
  Value::Entries entries = sdk::entries_of(config);
  std::erase_if(entries, [](const auto& entry) {
    return entry.first == usual_key || entry.first == mlx_key || entry.first == older_key;
  });
  for (auto& [key, value] : entries) {
    value = key == "text_config" && value.is_map() ? without_settings(value) : value;
  }
  return Value::map(entries);
}

}  // namespace

void Settings::refuse(std::string_view key, std::string_view wanted, zt_error_kind kind) const {
  sdk::fail(kind, "in the quantization settings, ", key, " is ",
            has(key) ? object_[key].to_json(ZT_JSON_TAGGED) : "missing", ", but must be ", wanted);
}

std::uint64_t Settings::count(std::string_view key) const {
  const std::uint64_t count = sdk::number_or(object_[key], 0);
  if (count == 0) {
    refuse(key, "a positive integer");
  }
  return count;
}

bool Settings::flag(std::string_view key, bool fallback) const {
  if (has(key) && object_[key].kind() != ZT_KIND_BOOL) {
    refuse(key, "true or false");
  }
  return has(key) ? object_[key].as_bool() : fallback;
}

std::pair<std::uint64_t, std::uint64_t> Settings::block(std::string_view key) const {
  const Value sides = object_[key];
  const auto side = [&](std::size_t index) {
    return sides.is_array() && sides.size() == 2 ? sdk::number_or(sides.item(index), 0) : 0;
  };
  if (side(0) == 0 || side(1) == 0) {
    refuse(key, "two positive integers");
  }
  return {side(0), side(1)};
}

std::string Settings::choice(std::string_view key, std::initializer_list<std::string_view> known,
                             std::string_view fallback) const {
  std::string text = has(key) ? sdk::text_or(object_[key], "") : std::string(fallback);
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  if (std::ranges::count(known, text) == 0) {
    refuse(key, (known.size() > 1 ? "among " : "") + sdk::quoted_list({known.begin(), known.end()}),
           ZT_ERROR_UNSUPPORTED);
  }
  return text;
}

std::uint32_t Settings::bits(std::string_view key,
                             std::initializer_list<std::uint32_t> known) const {
  const auto* found = std::ranges::find(known, sdk::number_or(object_[key], 0));
  if (found == known.end()) {
    std::string list;
    for (const std::uint32_t each : known) {
      list += sdk::concat(list.empty() ? "" : each == std::max(known) ? " or " : ", ", each);
    }
    refuse(key, list, ZT_ERROR_UNSUPPORTED);
  }
  return *found;
}

Settings Settings::with(const Value& others) const {
  Value::Entries entries = sdk::entries_of(object_);
  std::erase_if(entries, [&](const auto& entry) { return others.contains(entry.first); });
  std::ranges::copy(sdk::entries_of(others), std::back_inserter(entries));
  return Settings(Value::map(entries));
}

std::vector<std::string> model_folders(const sdk::Source& source) {
  std::vector<std::string> folders = {""};
  for (const std::string& name : source.attachment_names()) {
    if (is_config(name) && name != config_name) {
      folders.push_back(name.substr(0, name.size() - config_name.size()));
    }
  }
  std::ranges::sort(folders, std::greater<>());
  return folders;
}

Settings find_settings(const sdk::Job& job, const sdk::Source& source, std::string_view folder) {
  const auto read = [&](std::string_view name, bool applies) {
    return applies ? read_file(job, source, sdk::concat(folder, name)) : Value();
  };
  const Value config = read(config_name, true);
  Settings settings;
  for (const Value& section :
       {config, config["text_config"], folder.empty() ? source.attributes() : Value()}) {
    settings = settings ? settings : settings_in(job, section);
  }
  const std::string method = sdk::text_or(settings["quant_method"], "");
  if (const Value file = read(gptq_name, method.empty() || method == "gptq"); file.is_map()) {
    return merge_gptq(settings, file);
  }
  const bool may_be_modelopt =
      method.empty() || (method == "modelopt" && !settings.has("quant_algo"));
  if (const Value file = read(modelopt_name, may_be_modelopt); file.is_map()) {
    return with_method(settings.with(file[mlx_key]), "modelopt");
  }
  return settings;
}

void drop_settings(const sdk::Job& job, const sdk::Source& source, std::string_view folder,
                   const sdk::Edit& edit) {
  const std::string path = sdk::concat(folder, config_name);
  const Value config = read_file(job, source, path);
  if (const Value rest = without_settings(config); config.is_map() && !(rest == config)) {
    edit.set_attachment(path, Value::text(rest.to_json(ZT_JSON_INDENTED) + "\n"));
  }
  for (const std::string_view name :
       {gptq_name, modelopt_name, "quant_config.json"sv, "quantization_config.json"sv}) {
    edit.set_attachment(sdk::concat(folder, name), {});
  }
  for (const std::string_view key : {usual_key, older_key, mlx_key}) {
    if (key != mlx_key || source.attributes()[key].is_map()) {
      edit.set_attribute(sdk::concat(folder, key), {});
    }
  }
}

}  // namespace zt::lift
