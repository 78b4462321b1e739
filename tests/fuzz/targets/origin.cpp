// The origin record, and each sink's reading of its own entry in it.
#include "fuzz/targets/harness.hpp"
#include "fuzz/targets/models.hpp"
#include "origin/record.hpp"
#include "plugins/safetensors/craft.hpp"

namespace zt::fuzz {
namespace {

// A format that holds the least, and so needs the most of a record.
Model fitted(const Catalog& catalog) {
  return fit_model(
      context(), catalog,
      {.format = "plain",
       .holds = ZT_HOLDS_ATTRIBUTES,
       .default_attributes = Value::map({{"added", "yes"}})},
      {.attachments = catalog.attachments, .keeps_order = [](const Model&) { return false; }});
}

Source reopened(const Files& files) { return Source::open(lay_out(files), {}, context()); }

// Models that came from files, and so have something to remember.
std::vector<Model> make_models() {
  const std::string spaced = testing::framed(
      R"({ "b": {"shape": [1], "dtype": "I8", "data_offsets": [1, 2]}, "__metadata__": {},)"
      R"( "\u00e9": {"dtype": "I8", "shape": [1], "data_offsets": [0, 1]} }  )",
      "ab");
  Catalog attached = dense_model();
  attached.attachments = {{"config.json", locate_in_memory("{}", "config.json")}};
  const Source with_file = source_of(attached);
  return {
      fitted(open_bytes(spaced, "safetensors").catalog()),
      fitted(reopened(written(with_file, "", {.format = "safetensors", .max_shard_size = 12}))
                 .catalog()),
      fitted(reopened(written(with_file, "", {.format = "gguf", .max_shard_size = 64})).catalog()),
      fitted(reopened(written(source_of(block_model()), "m.gguf")).catalog()),
      fitted(reopened(written(source_of(layout_model()), "m.zt")).catalog()),
  };
}

const std::vector<Model>& models() {
  static const std::vector<Model> made = make_models();
  return made;
}

// A byte that picks the tensors, one that picks the output, and then attributes: each a key and its
// text. The record is one of them.
void parse_origin(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  const std::string choices = pieces[0] + "00";
  std::vector<Value::Entry> entries;
  for (std::size_t i = 1; i + 1 < pieces.size(); i += 2) {
    entries.emplace_back(pieces[i], pieces[i + 1]);
  }
  Catalog catalog{
      .format = "plain",
      .tensors = models()[static_cast<std::uint8_t>(choices[0]) % models().size()].tensors,
      .attributes = Value::map(std::move(entries))};
  restore_catalog(context(), catalog);
  exercise(Source(std::move(catalog), context()), static_cast<std::uint8_t>(choices[1]));
}

Seeds origin_seeds() {
  Seeds seeds;
  for (std::size_t model = 0; model < models().size(); ++model) {
    for (std::size_t output = 0; output < output_count; ++output) {
      std::vector<std::string> pieces = {{static_cast<char>(model), static_cast<char>(output)}};
      for (const auto& [key, value] : models()[model].attributes.entries()) {
        pieces.emplace_back(*key.as_text());
        pieces.emplace_back(*value.as_text());
      }
      seeds.push_back(joined(pieces));
    }
  }
  return seeds;
}

}  // namespace

const Target origin_target{
    "origin", "framework/src/origin/restore framework/src/origin/exact framework/src/origin/parts",
    parse_origin, origin_seeds};

}  // namespace zt::fuzz
