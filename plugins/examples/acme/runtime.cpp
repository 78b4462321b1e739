// What the chip's runtime needs of a Llama, and which weights get four bits:
//
//   ztconvert --for acme --quantize w4 hub/ m.acme
#include "acme.hpp"

namespace {

using sdk::Value;

constexpr std::string_view config_key = "acme.config";

// Pieces of Transformers' names, and the chip's for them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> names = {
    {{"model.layers.", "block"}, {"model.", ""}, {"self_attn.", ""}, {"mlp.", ""}}};

bool claims(const sdk::Job& /*job*/, const sdk::Source& source) {
  return source.attributes().contains(config_key);
}

std::string chip_name(std::string name) {
  for (const auto& [theirs, ours] : names) {
    if (const std::size_t at = name.find(theirs); at != std::string::npos) {
      name.replace(at, theirs.size(), ours);
    }
  }
  return name;
}

// A rename is a view, so it costs nothing. The config becomes a key; the tokenizer stays attached.
void prepare(const sdk::Job& /*job*/, const sdk::Source& source, const sdk::Edit& edit) {
  const Value config = source.hyperparameters();
  if (sdk::text_or(config["architecture"], "") != "llama" ||
      !source.find("model.embed_tokens.weight")) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the chip runs only a Llama from a Transformers folder");
  }
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    edit.drop(tensor->name);
    edit.put(sdk::renamed(tensor, chip_name(tensor->name)));
  }
  edit.set_attribute(config_key, config);
  edit.set_attachment("config.json", {});
}

// Every runtime is asked about every model, so this gives nothing for another's.
Value hyperparameters(const sdk::Job& /*job*/, const sdk::Source& source) {
  const Value config = source.attributes()[config_key];
  return config.is_map() ? config : Value::map({});
}

// One choice for each tensor, in order; an empty one leaves it as it is. The host quantizes.
std::optional<std::vector<sdk::Choice>> choose(const sdk::Job& job, const sdk::Source& source) {
  if (!claims(job, source)) {
    return std::nullopt;  // "w4" is then the layout, for every matrix
  }
  const std::uint64_t kept = job.option("keep_blocks").as_unsigned();
  std::vector<sdk::Choice> choices;
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    const bool in_block = tensor->name.starts_with("block") && tensor->shape.size() == 2;
    const bool narrow = in_block && std::strtoull(&tensor->name[5], nullptr, 10) >= kept;
    choices.push_back({.profile = narrow ? "acme.w4/1" : ""});
  }
  return choices;
}

void describe(sdk::Plugin& plugin) {
  add_format(plugin);
  add_w4(plugin);
  plugin.add(sdk::Runtime{.name = "acme",
                          .format = "acme",
                          .claims = claims,
                          .prepare = prepare,
                          .hyperparameters = hyperparameters});
  plugin.add(sdk::Recipe{.name = "w4",
                         .options = {{.name = "keep_blocks",
                                      .type = ZT_OPTION_INTEGER,
                                      .default_value = "0",
                                      .help = "how many of the first blocks stay as they are",
                                      .minimum = "0"}},
                         .choose = choose});
}

}  // namespace

ZT_PLUGIN("acme", "1.0", describe)
