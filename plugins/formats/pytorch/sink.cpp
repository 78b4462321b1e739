// Writes torch.save's zip form: one file, or shards and an index as Transformers has them.
#include <algorithm>

#include "common/loader_names.hpp"
#include "common/shards.hpp"
#include "common/weight_names.hpp"
#include "common/zip_writer.hpp"
#include "pytorch/pytorch.hpp"

namespace zt::pytorch {
namespace {

using sdk::Value;

constexpr std::string_view folder = "archive/";
constexpr std::string_view index_suffix = ".index.json";

struct Files {
  std::string index{};  // or empty
  std::vector<std::string> names{};
  common::Cuts cuts{};
};

// What the source would be called as one file.
std::string whole_name(const sdk::Job& job, const sdk::Model& model) {
  const std::string first = sdk::text_or(model.origin[hint::files].item(0),
                                         common::loader_file_name(job, model, default_name));
  const std::string root = sdk::text_or(model.origin[hint::index], first);
  return sdk::text_or(common::parse_weight_name(root)["output"], root);
}

// A folder gets the source's own files again, unless one of them has lost all its tensors.
Files plan_files(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  Files files{sdk::text_or(model.origin[hint::index], ""),
              sdk::names_in(model.origin[hint::files])};
  const bool restores =
      output.name().empty() && output.max_shard_size() == 0 && !files.names.empty();
  files.cuts = restores
                   ? common::cut_by_hints(model.tensors, files.names.size(),
                                          [](const sdk::Tensor& tensor) { return tensor.origin; })
                   : common::cut_by_size(model.tensors, output.max_shard_size());
  if (!model.tensors.empty()) {
    std::erase_if(files.cuts, [](const auto& cut) { return cut.empty(); });
  }
  if (!restores || files.cuts.size() != files.names.size() ||
      (files.index.empty() && files.cuts.size() > 1)) {
    const std::string whole =
        output.name().empty() ? whole_name(job, model) : std::string(output.name());
    files.names = common::shard_names(whole, files.cuts.size());
    files.index = files.cuts.size() > 1 ? sdk::concat(whole, index_suffix) : "";
  }
  return files;
}

std::string index_of(const sdk::Model& model, const Files& files) {
  Value::Entries weight_map;
  std::uint64_t total = 0;
  for (std::size_t file = 0; file < files.cuts.size(); ++file) {
    for (const std::size_t position : files.cuts[file]) {
      weight_map.emplace_back(model.tensors[position].name, Value::text(files.names[file]));
      total += model.tensors[position].parts.at(0).length;
    }
  }
  std::ranges::sort(weight_map, {}, &Value::Entries::value_type::first);
  return Value::map({{"metadata", Value::map({{"total_size", Value::integer(total)}})},
                     {"weight_map", Value::map(weight_map)}})
             .to_json(ZT_JSON_INDENTED | ZT_JSON_ASCII) +
         "\n";
}

// Loaders of shards expect nothing but tensors in each. The first has the attributes.
std::vector<common::NewZip> archives_of(const sdk::Job& job, const sdk::Model& model,
                                        const Files& files) {
  const Value structure = files.index.empty() ? model.origin[hint::structure] : Value();
  Value::Entries attributes = sdk::entries_of(model.attributes);
  std::vector<common::NewZip> archives;
  for (const std::vector<std::size_t>& tensors : files.cuts) {
    common::NewZip& archive = archives.emplace_back();
    const auto add = [&](std::string_view name, std::string head) -> common::NewZipMember& {
      return archive.emplace_back(common::NewZipMember{sdk::concat(folder, name), std::move(head)});
    };
    add("data.pkl", pickle_state(job, model, tensors, structure, attributes));
    add("byteorder", "little");
    add("version", "3\n");
    if (!attributes.empty()) {
      add(attributes_member, Value::map(std::exchange(attributes, {})).to_json(ZT_JSON_TAGGED));
    }
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      add(sdk::concat("data/", i), "").tensor = tensors[i];
    }
  }
  return archives;
}

void plan(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  const Files files = plan_files(job, model, output);
  const std::vector<common::NewZip> archives = archives_of(job, model, files);
  if (!files.index.empty()) {
    const std::string text = index_of(model, files);
    output.place_bytes(output.add_file(files.index, text.size()), 0, sdk::as_bytes(text));
  }
  for (std::size_t i = 0; i < archives.size(); ++i) {
    output.add_file(files.names[i], common::zip_length(model, archives[i]));
  }
}

void write(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  const Files files = plan_files(job, model, output);
  common::write_zips(model, output, archives_of(job, model, files), files.index.empty() ? 0 : 1);
}

}  // namespace

sdk::Sink sink() {
  return {.name = "pytorch",
          .extensions = {".pt", ".pth", ".bin", ".ckpt"},
          .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_NUMBERS | ZT_HOLDS_ANY_VALUE |
                   ZT_HOLDS_KEY_ORDER | ZT_HOLDS_TENSOR_ORDER,
          .shards = true,
          .plan = plan,
          .write = write,
          .parse_name = common::parse_weight_name};
}

}  // namespace zt::pytorch
