// Folders of several models: Diffusers pipelines and Sentence Transformers. Each tensor is named
// after its model's subfolder.
#include "zt/sdk/plugin.hpp"

#include <algorithm>
#include <set>

#include "common/components.hpp"
#include "common/json_file.hpp"
#include "common/shards.hpp"
#include "components/attributes.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::components {
namespace {

using sdk::Value;
namespace hint = common::component_hint;

constexpr std::string_view written_format = "safetensors";
constexpr auto weight_suffixes =
    std::to_array<std::string_view>({".safetensors", ".sft", ".bin", ".pt", ".pth", ".ckpt",
                                     ".gguf", ".zt", ".msgpack", ".index.json"});

// "_class_name" and the like are settings, and [null, null] is a part that the pipeline lacks.
std::vector<std::string> pipeline_paths(const Value& index) {
  std::vector<std::string> paths;
  for (const auto& [key, value] : sdk::entries_of(index)) {
    if (!key.starts_with('_') && value.is_array() && value.item(0).is_text()) {
      paths.push_back(key);
    }
  }
  return paths;
}

std::vector<std::string> module_paths(const Value& modules) {
  std::vector<std::string> paths(modules.size());
  for (std::size_t i = 0; i < paths.size(); ++i) {
    paths[i] = modules.item(i)["path"].as_text("the path of a module");
  }
  return paths;
}

struct Library {
  const char* name;
  const char* list_file;
  std::vector<std::string> (*paths_in)(const Value& list);
  bool configs_have_weights;  // a subfolder with config.json, or a missing one, should have some
};

constexpr Library diffusers{"diffusers", "model_index.json", pipeline_paths, true};
constexpr Library sentence_transformers{"sentence_transformers", "modules.json", module_paths,
                                        false};

struct Subfolder {
  std::string prefix;  // it ends in '/', or is empty for the top
  std::vector<std::string> names;

  bool has_name_with(std::string_view text) const {
    return std::ranges::any_of(
        names, [&](const std::string& name) { return name.find(text) != std::string::npos; });
  }
  bool has_weights() const {
    return std::ranges::any_of(names, [](const std::string& name) {
      return !name.starts_with('.') && name != "training_args.bin" &&
             std::ranges::any_of(weight_suffixes, std::bind_front(common::has_suffix, name));
    });
  }
};

std::string prefix_of(std::string_view path) {
  path.remove_prefix(path == "." ? 1 : path.starts_with("./") ? 2 : 0);
  return sdk::concat(path, path.empty() || path.ends_with('/') ? "" : "/");
}

std::vector<Subfolder> listed_subfolders(const sdk::Job& job, const sdk::Folder& folder,
                                         const Library& library) {
  const sdk::File list = folder.open(library.list_file);
  return sdk::in_file(list, [&] {
    std::set<std::string> prefixes;
    for (const std::string& path : library.paths_in(common::read_json(job, list))) {
      prefixes.insert(prefix_of(path));
    }
    std::vector<Subfolder> all;
    all.reserve(prefixes.size());
    for (const std::string& prefix : prefixes) {
      all.push_back({prefix, folder.list(prefix)});
    }
    return all;
  });
}

// As in Diffusers, a model that lacks the variant is taken as it is.
std::vector<Value> variant_options(const sdk::Job& job, const std::vector<Subfolder>& models) {
  const Value variant = job.option("variant");
  std::vector<Value> options(models.size());
  if (variant.is_null()) {
    return options;
  }
  std::vector<std::string> without;
  for (std::size_t i = 0; i < models.size(); ++i) {
    const std::string infix = sdk::concat(".", variant.as_text());
    if (models[i].has_name_with(infix + ".") || models[i].has_name_with(infix + "-")) {
      options[i] = Value::map({{"variant", variant}});
    } else {
      without.push_back("./" + models[i].prefix);
    }
  }
  if (without.size() == models.size()) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "no model in the folder has the variant '", variant.as_text(),
              "'");
  }
  if (!without.empty()) {
    job.warn("taking the plain weights of ", sdk::quoted_list(without),
             ", for lack of the variant '", variant.as_text(), "'");
  }
  return options;
}

void warn_of_missing_weights(const sdk::Job& job, const Library& library,
                             const std::vector<Subfolder>& listed) {
  std::vector<std::string> lacking;
  for (const Subfolder& each : listed) {
    if (!each.has_weights() &&
        (each.names.empty() || std::ranges::count(each.names, "config.json") != 0)) {
      lacking.push_back(each.prefix);
    }
  }
  if (library.configs_have_weights && !lacking.empty()) {
    job.warn(library.list_file, " lists ", sdk::quoted_list(lacking, 20),
             ", where the folder has no weights");
  }
}

Value hints_of(const Subfolder& model, const Value& opened) {
  const bool is_home = opened["format"].as_text() == written_format;
  std::vector<std::string> keys;
  for (const auto& entry : sdk::entries_of(opened["attributes"])) {
    keys.push_back(entry.first);
  }
  if (!is_home && !opened["attributes"].contains(framework_key)) {
    keys.emplace_back(framework_key);
  }
  const char* stem = model.has_name_with("diffusion_") ? "diffusion_pytorch_model" : "model";
  return sdk::hint_map({{hint::folder, Value::text(model.prefix)},
                        {hint::keys, sdk::hint_names(keys)},
                        {hint::entry, is_home ? opened["origin"] : Value()},
                        {hint::stem, is_home ? Value() : Value::text(stem)}});
}

template <const Library& Which>
void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  if (input.file) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "it is a file, and this format is a folder; name the folder");
  }
  std::vector<Subfolder> models = listed_subfolders(job, input.folder, Which);
  std::vector<std::string> prefixes;
  std::ranges::transform(models, std::back_inserter(prefixes), &Subfolder::prefix);
  if (std::ranges::none_of(models, &Subfolder::has_weights)) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "no subfolder that ", Which.list_file,
              " lists has weights that can be read with the others; download them, or name one "
              "weight file");
  }
  warn_of_missing_weights(job, Which, models);
  std::erase_if(models, std::not_fn(&Subfolder::has_weights));

  const std::vector<Value> options = variant_options(job, models);
  std::vector<ModelAttributes> attributes;
  std::vector<Value> hints;
  for (const Subfolder& model : models) {
    const Value opened =
        catalog.add_checkpoint({model.prefix}, model.prefix, options[hints.size()]);
    hints.push_back(hints_of(model, opened));
    attributes.push_back(
        {model.prefix, opened["attributes"], opened["format"].as_text() == written_format});
  }
  catalog.describe({.attributes = merge_attributes(attributes),
                    .origin = Value::map({{hint::all, Value::array(hints)}}),
                    .origin_format = std::string(written_format),
                    .subfolders = sdk::hint_names(prefixes)});
}

// A folder with weights only at its top is one model.
template <const Library& Which>
bool probe(const sdk::Job& job, const sdk::Input& input) {
  return !input.file && std::ranges::any_of(listed_subfolders(job, input.folder, Which),
                                            [](const Subfolder& each) {
                                              return !each.prefix.empty() && each.has_weights();
                                            });
}

template <const Library& Which>
sdk::Provider provider() {
  return {.name = Which.name,
          .markers = {Which.list_file},
          .options = {{.name = "variant",
                       .help = "which of a folder's variants to read, such as fp16"}},
          .probe = probe<Which>,
          .open = open<Which>,
          .container = true};
}

void describe(sdk::Plugin& plugin) {
  plugin.add(provider<diffusers>());
  plugin.add(provider<sentence_transformers>());
}

}  // namespace
}  // namespace zt::components

ZT_PLUGIN("components", ZT_VERSION, zt::components::describe)
