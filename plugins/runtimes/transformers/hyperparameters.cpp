// The names that config.json has for the hyperparameters.
#include "common/runtime/hyperparameters.hpp"

#include <algorithm>

#include "common/runtime/names.hpp"
#include "runtimes/common/architectures/config.hpp"
#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

using architectures::at_path;
using common::take_word;
using sdk::Value;
using Sort = common::ValueSort;

struct Field {
  std::string_view name;
  Sort sort;
  std::string_view paths;  // the best first, with spaces between; a dot leads into an object
};

constexpr Field fields[] = {
    {"architecture", Sort::Text, "model_type"},
    {"name", Sort::Text, "_name_or_path"},
    {"n_layers", Sort::Count,
     "num_hidden_layers n_layer n_layers num_layers decoder_layers num_transformer_layers"},
    {"n_heads", Sort::Count,
     "num_attention_heads n_head n_heads num_heads attention_heads decoder_attention_heads "
     "num_query_heads"},
    {"n_kv_heads", Sort::Count,
     "num_key_value_heads n_head_kv num_kv_heads n_kv_heads multi_query_group_num "
     "attn_config.kv_n_heads"},
    {"embedding_length", Sort::Count, "hidden_size n_embd n_embed d_model dim model_dim"},
    {"feed_forward_length", Sort::Count,
     "intermediate_size n_inner ffn_dim d_ff d_inner ffn_hidden_size decoder_ffn_dim hidden_dim "
     "ffn_config.ffn_hidden_size"},
    {"context_length", Sort::Count,
     "max_position_embeddings n_positions n_ctx max_seq_len seq_length max_sequence_length "
     "max_context_length max_target_positions"},
    {"vocab_size", Sort::Count, "vocab_size padded_vocab_size"},
    {"rope_theta", Sort::Real,
     "rope_theta rope_parameters.rope_theta rope_parameters.full_attention.rope_theta "
     "rotary_emb_base attn_config.rope_theta"},
    {"rope_dimension_count", Sort::Count, "qk_rope_head_dim rotary_dim"},
    {"norm_epsilon", Sort::Real,
     "rms_norm_eps layer_norm_eps layer_norm_epsilon layernorm_epsilon norm_eps norm_epsilon"},
    {"expert_count", Sort::Count,
     "num_local_experts num_experts n_routed_experts moe_num_experts ffn_config.moe_num_experts"},
    {"expert_used_count", Sort::Count,
     "num_experts_per_tok num_experts_per_token experts_per_token moe_top_k moe_topk moe_k "
     "top_k_experts num_selected_experts ffn_config.moe_top_k"},
};

// Where a multimodal model keeps its language model's configuration.
constexpr std::string_view text_model_paths =
    "text_config llm_config language_config thinker_config.text_config decoder";

double real_or(const Value& value, double fallback) {
  return value.is_integer() || value.is_float() ? value.as_double() : fallback;
}

class Config {
 public:
  explicit Config(Value root) : root_(std::move(root)) {
    for (std::string_view paths = text_model_paths; !paths.empty() && !text_model_.is_map();) {
      text_model_ = at_path(root_, take_word(paths, ' '));
    }
  }

  Value operator[](const Field& field) const {
    const Value value = find(field.paths, field.sort);
    return value.is_null() && field.name == "rope_dimension_count" ? rotated_dimensions() : value;
  }

 private:
  // Names are the whole model's, and numbers the language model's.
  Value find(std::string_view paths, Sort sort) const {
    const bool named = sort == Sort::Text;
    for (const Value* scope : {named ? &root_ : &text_model_, named ? &text_model_ : &root_}) {
      for (std::string_view rest = paths; !rest.empty();) {
        Value value = common::as_hyperparameter(at_path(*scope, take_word(rest, ' ')), sort);
        if (!value.is_null()) {
          return value;
        }
      }
    }
    return {};
  }

  double number(std::string_view name) const {
    const Field& field = *std::ranges::find(fields, name, &Field::name);
    return real_or(find(field.paths, field.sort), 0);
  }

  // Transformers rotates a share of each head's dimensions, and most configurations leave it at
  // that.
  Value rotated_dimensions() const {
    const double heads = number("n_heads");
    if (number("rope_theta") == 0 || heads == 0) {
      return {};
    }
    const double head = real_or(find("head_dim", Sort::Count), number("embedding_length") / heads);
    const Value share =
        find("partial_rotary_factor rope_parameters.partial_rotary_factor rotary_pct", Sort::Real);
    const double count = head * real_or(share, 1);
    return count >= 1 && count <= UINT32_MAX ? Value::integer(static_cast<std::uint32_t>(count))
                                             : Value();
  }

  Value root_;
  Value text_model_;
};

// A config.json that is no JSON still travels with the model, so here it is only a warning.
Value read_config(const sdk::Job& job, const sdk::Source& source) {
  const auto text = source.attachment(job, "config.json");
  try {
    return text ? job.parse_json(*text) : Value();
  } catch (const sdk::Error& error) {
    job.warn(source.path(), ": config.json gives no hyperparameters: ", error.cause);
    return {};
  }
}

}  // namespace

Value hyperparameters(const sdk::Job& job, const sdk::Source& source) {
  const Config config(read_config(job, source));
  Value::Entries found;
  for (const Field& field : fields) {
    found.emplace_back(field.name, config[field]);
  }
  return sdk::hint_map(std::move(found));
}

}  // namespace zt::transformers
