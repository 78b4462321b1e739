#include "llama_cpp/inspection.hpp"

#include <algorithm>

#include "common/runtime/experts.hpp"
#include "common/runtime/gguf_names.hpp"
#include "common/runtime/hyperparameters.hpp"
#include "common/runtime/names.hpp"

namespace zt::llama_cpp {
namespace {

using common::ExpertName;
using common::take;
using common::take_number;
using Form = ExpertName::Form;
using Sort = common::ValueSort;

struct Field {
  std::string_view name;
  Sort sort;
  std::string_view keys;  // the best first; one that starts with a dot follows the architecture
};

constexpr Field fields[] = {
    {"architecture", Sort::Text, "general.architecture"},
    {"name", Sort::Text, "general.name"},
    {"n_layers", Sort::Count, ".block_count"},
    {"n_heads", Sort::Count, ".attention.head_count"},
    {"n_kv_heads", Sort::Count, ".attention.head_count_kv"},
    {"embedding_length", Sort::Count, ".embedding_length"},
    {"feed_forward_length", Sort::Count, ".feed_forward_length"},
    {"context_length", Sort::Count, ".context_length"},
    {"vocab_size", Sort::Count, ".vocab_size"},
    {"rope_theta", Sort::Real, ".rope.freq_base"},
    {"rope_dimension_count", Sort::Count, ".rope.dimension_count"},
    {"norm_epsilon", Sort::Real, ".attention.layer_norm_rms_epsilon .attention.layer_norm_epsilon"},
    {"expert_count", Sort::Count, ".expert_count"},
    {"expert_used_count", Sort::Count, ".expert_used_count"},
    {"file_type", Sort::Count, "general.file_type"},
    {"quantization_version", Sort::Count, "general.quantization_version"},
};

// A name comes before any that it starts with.
constexpr common::RoleName expert_roles[] = {
    {"ffn_gate_up", "gate_up"}, {"ffn_gate", "gate"}, {"ffn_up", "up"}, {"ffn_down", "down"}};
constexpr std::string_view routers[] = {"ffn_gate_inp.weight"};

sdk::Value find_field(const sdk::Value& attributes, const Field& field) {
  const sdk::Value tokens = attributes["tokenizer.ggml.tokens"];
  if (field.name == "vocab_size" && tokens.is_array()) {
    return sdk::Value::integer(tokens.size());
  }
  const std::string architecture = sdk::text_or(attributes["general.architecture"], "");
  for (std::string_view keys = field.keys; !keys.empty();) {
    const std::string key(common::take_word(keys, ' '));
    sdk::Value value = common::as_hyperparameter(
        attributes[key.starts_with('.') ? architecture + key : key], field.sort);
    if (!value.is_null()) {
      return value;
    }
  }
  return {};
}

// blk.B.ffn_ROLE_exps.weight, blk.B.ffn_ROLE.E.weight or blk.B.ffn_ROLE_E.weight
std::optional<ExpertName> parse_expert_name(std::string_view name) {
  std::string_view rest = name;
  const auto taken = [&] { return name.substr(0, name.size() - rest.size()); };
  const auto layer = take(rest, "blk.") ? take_number(rest) : std::nullopt;
  if (!layer || !take(rest, ".")) {
    return std::nullopt;
  }
  ExpertName parsed{.block = taken(), .layer = *layer};
  parsed.role = common::take_role(rest, expert_roles);
  parsed.before = taken();
  if (parsed.role.empty()) {
    return std::nullopt;
  }
  if (!take(rest, "_exps")) {
    parsed.form = rest.starts_with('.') ? Form::Dotted : Form::Suffixed;
    const auto expert = take(rest, ".") || take(rest, "_") ? take_number(rest) : std::nullopt;
    if (!expert) {
      return std::nullopt;
    }
    parsed.expert = *expert;
  }
  parsed.after = rest;
  parsed.weight = common::is_weight_ending(rest);
  return parsed;
}

}  // namespace

bool claims(const sdk::Job& /*job*/, const sdk::Source& source) {
  return common::is_for_llama_cpp(source);
}

sdk::Value hyperparameters(const sdk::Job& /*job*/, const sdk::Source& source) {
  const sdk::Value attributes = source.attributes();
  sdk::Value::Entries found;
  for (const Field& field : fields) {
    found.emplace_back(field.name, find_field(attributes, field));
  }
  return sdk::hint_map(std::move(found));
}

sdk::Value experts(const sdk::Job& /*job*/, const sdk::Source& source) {
  return common::list_experts(source, parse_expert_name, routers);
}

void classify_files(const sdk::Folder& /*folder*/, std::string_view root,
                    std::span<const std::string> names, std::span<zt_file_role> roles) {
  const std::string model = common::whole_file_name(root);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string name = common::whole_file_name(names[i]);
    const bool hidden = common::any_glob_matches(".* */.*", names[i]);
    if (roles[i] == ZT_ROLE_UNKNOWN && name.ends_with(".gguf") && !hidden) {
      // A GGUF beside a GGUF may be its projector.
      const bool other =
          model.ends_with(".gguf") && common::stem_of(name) != common::stem_of(model);
      roles[i] = other ? ZT_ROLE_WEIGHTS : ZT_ROLE_COPY;
    }
  }
}

}  // namespace zt::llama_cpp
