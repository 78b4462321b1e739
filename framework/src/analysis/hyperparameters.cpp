#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/limits.hpp"
#include "store/folder.hpp"
#include "zt/analysis.hpp"

namespace zt {
namespace {

enum class Sort : std::uint8_t { Text, Count, Real };

// Names are in order of preference, with spaces between them.
struct Field {
  std::string_view name;
  Sort sort;
  std::string_view gguf_keys;     // one that starts with a dot follows the architecture's name
  std::string_view config_paths;  // a dot leads into an object
};

// clang-format off
constexpr Field fields[] = {
  {"architecture", Sort::Text, "general.architecture", "model_type"},
  {"name", Sort::Text, "general.name", "_name_or_path"},
  {"n_layers", Sort::Count, ".block_count",
   "num_hidden_layers n_layer n_layers num_layers decoder_layers num_transformer_layers"},
  {"n_heads", Sort::Count, ".attention.head_count",
   "num_attention_heads n_head n_heads num_heads attention_heads decoder_attention_heads "
   "num_query_heads"},
  {"n_kv_heads", Sort::Count, ".attention.head_count_kv",
   "num_key_value_heads n_head_kv num_kv_heads n_kv_heads multi_query_group_num "
   "attn_config.kv_n_heads"},
  {"embedding_length", Sort::Count, ".embedding_length",
   "hidden_size n_embd n_embed d_model dim model_dim"},
  {"feed_forward_length", Sort::Count, ".feed_forward_length",
   "intermediate_size n_inner ffn_dim d_ff d_inner ffn_hidden_size decoder_ffn_dim hidden_dim "
   "ffn_config.ffn_hidden_size"},
  {"context_length", Sort::Count, ".context_length",
   "max_position_embeddings n_positions n_ctx max_seq_len seq_length max_sequence_length "
   "max_context_length max_target_positions"},
  {"vocab_size", Sort::Count, ".vocab_size", "vocab_size padded_vocab_size"},
  {"rope_theta", Sort::Real, ".rope.freq_base",
   "rope_theta rope_parameters.rope_theta rope_parameters.full_attention.rope_theta "
   "rotary_emb_base attn_config.rope_theta"},
  {"rope_dimension_count", Sort::Count, ".rope.dimension_count", "qk_rope_head_dim rotary_dim"},
  {"norm_epsilon", Sort::Real, ".attention.layer_norm_rms_epsilon .attention.layer_norm_epsilon",
   "rms_norm_eps layer_norm_eps layer_norm_epsilon layernorm_epsilon norm_eps norm_epsilon"},
  {"expert_count", Sort::Count, ".expert_count",
   "num_local_experts num_experts n_routed_experts moe_num_experts ffn_config.moe_num_experts"},
  {"expert_used_count", Sort::Count, ".expert_used_count",
   "num_experts_per_tok num_experts_per_token experts_per_token moe_top_k moe_topk moe_k "
   "top_k_experts num_selected_experts ffn_config.moe_top_k"},
  {"file_type", Sort::Count, "general.file_type", ""},
  {"quantization_version", Sort::Count, "general.quantization_version", ""},
};
// clang-format on

// Where a multimodal model keeps its language model's configuration.
constexpr std::string_view text_model_paths =
    "text_config llm_config language_config thinker_config.text_config decoder";

// Removes the text up to the separator, and gives it.
std::string_view take_word(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

const Value& at_path(const Value& root, std::string_view path) {
  const Value* value = &root;
  while (!path.empty()) {
    value = &(*value)[take_word(path, '.')];
  }
  return *value;
}

// Null for a value of another sort.
Value scalar_of(const Value& value, Sort sort) {
  if (sort == Sort::Text) {
    return value.is_text() && !value.as_text()->empty() ? value : Value();
  }
  // A config that came through YAML or a spreadsheet may have "1e-05" in quotes, or 30.0 for 30.
  if (value.is_text()) {
    const std::string_view text = *value.as_text();
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool is_number = error == std::errc() && end == text.data() + text.size();
    return is_number ? scalar_of(Value::real(number), sort) : Value();
  }
  if (sort == Sort::Count && value.is_float()) {
    const double number = *value.as_double();
    const bool is_count = number >= 0 && number < 0x1p53 && std::trunc(number) == number;
    return is_count ? Value::integer(static_cast<std::uint64_t>(number)) : Value();
  }
  if (sort == Sort::Count) {
    return value.as_unsigned() ? Value::integer(value.bits()) : Value();
  }
  if (value.is_integer()) {
    return Value::real(*value.as_double());
  }
  return value.is_float() ? value : Value();
}

// An array with an item for each layer stays one only if they differ.
Value normalized(const Value& value, Sort sort) {
  if (!value.is_array() || sort == Sort::Text) {
    return scalar_of(value, sort);
  }
  std::vector<Value> items(value.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = scalar_of(value.item(i), sort);
  }
  if (items.empty() || std::ranges::any_of(items, &Value::is_null)) {
    return {};
  }
  const bool uniform = std::ranges::adjacent_find(items, std::not_equal_to{}) == items.end();
  return uniform ? items.front() : Value::array(std::move(items));
}

Value from_gguf(const Value& attributes, const Field& field) {
  const Value& tokens = attributes["tokenizer.ggml.tokens"];
  if (field.name == "vocab_size" && tokens.is_array()) {
    return Value::integer(tokens.size());
  }
  const std::string architecture(attributes["general.architecture"].as_text().value_or(""));
  for (std::string_view keys = field.gguf_keys; !keys.empty();) {
    const std::string key(take_word(keys, ' '));
    Value value =
        normalized(attributes[key.starts_with('.') ? architecture + key : key], field.sort);
    if (!value.is_null()) {
      return value;
    }
  }
  return {};
}

// A Transformers config.json.
class Config {
 public:
  explicit Config(Value root) : root_(std::move(root)) {
    for (std::string_view paths = text_model_paths; !paths.empty() && !text_model_.is_map();) {
      text_model_ = at_path(root_, take_word(paths, ' '));
    }
  }

  Value operator[](const Field& field) const {
    const Value value = find(field.config_paths, field.sort);
    return value.is_null() && field.name == "rope_dimension_count" ? rotated_dimensions() : value;
  }

 private:
  // Names are the whole model's, and numbers the language model's.
  Value find(std::string_view paths, Sort sort) const {
    const bool named = sort == Sort::Text;
    for (const Value* scope : {named ? &root_ : &text_model_, named ? &text_model_ : &root_}) {
      for (std::string_view rest = paths; !rest.empty();) {
        Value value = normalized(at_path(*scope, take_word(rest, ' ')), sort);
        if (!value.is_null()) {
          return value;
        }
      }
    }
    return {};
  }

  double number(std::string_view name) const {
    const Field& field = *std::ranges::find(fields, name, &Field::name);
    return find(field.config_paths, field.sort).as_double().value_or(0);
  }

  // Transformers rotates a share of each head's dimensions, and most configurations leave it at
  // that.
  Value rotated_dimensions() const {
    const double heads = number("n_heads");
    if (number("rope_theta") == 0 || heads == 0) {
      return {};
    }
    const double head =
        find("head_dim", Sort::Count).as_double().value_or(number("embedding_length") / heads);
    const Value share =
        find("partial_rotary_factor rope_parameters.partial_rotary_factor rotary_pct", Sort::Real);
    const double count = head * share.as_double().value_or(1);
    return count >= 1 && count <= UINT32_MAX ? Value::integer(static_cast<std::uint32_t>(count))
                                             : Value();
  }

  Value root_;
  Value text_model_;
};

// A config.json that is no JSON still travels with the model, so here it is only a warning.
Value read_config(const Source& source) {
  const auto& attachments = source.catalog().attachments;
  const auto config = std::ranges::find(attachments, "config.json", &Attachment::name);
  if (config == attachments.end()) {
    return {};
  }
  const Limits& limits = source.context().limits;
  check_limit(limits, Limit::MetadataBytes, config->location.length, "config.json");
  const std::string text = read_all(config->location);
  try {
    return parse_json(text, limits);
  } catch (const Error& error) {
    warn(source.context(), fmt::format("{}: config.json gives no hyperparameters: {}",
                                       source.catalog().path, error.cause()));
    return {};
  }
}

}  // namespace

Value hyperparameters(const Source& source) {
  const Config config(in_file(source.catalog().path, [&] { return read_config(source); }));
  std::vector<Value::Entry> found;
  for (const Field& field : fields) {
    Value value = from_gguf(source.catalog().attributes, field);
    if (value.is_null()) {
      value = config[field];
    }
    if (!value.is_null()) {
      found.emplace_back(field.name, std::move(value));
    }
  }
  return Value::map(std::move(found));
}

}  // namespace zt
