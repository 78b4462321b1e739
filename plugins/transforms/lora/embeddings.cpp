#include "transforms/lora/embeddings.hpp"

#include <algorithm>
#include <array>

#include "transforms/lora/model_config.hpp"

namespace zt::lora {
namespace {

using namespace std::string_view_literals;
using Names = std::vector<std::string>;

// The last components of the names that Transformers' language models use.
constexpr std::array embedding_names = {"embed_tokens.weight"sv,    "wte.weight"sv,
                                        "word_embeddings.weight"sv, "tok_embeddings.weight"sv,
                                        "embed_in.weight"sv,        "backbone.embeddings.weight"sv,
                                        "shared.weight"sv};
constexpr std::array head_names = {"lm_head.weight"sv, "lm_head.decoder.weight"sv,
                                   "predictions.decoder.weight"sv, "embed_out.weight"sv};
// The whole names of the embeddings whose head is known to be the first of `head_names`.
constexpr std::array lm_head_embeddings = {"model.embed_tokens.weight"sv,
                                           "transformer.wte.weight"sv, "wte.weight"sv};
// How the name of a class that has an output head ends.
constexpr std::array head_classes = {"LM"sv, "LMHeadModel"sv, "ForConditionalGeneration"sv};

template <class Map>
Names keys_ending_with(const Map& map, std::span<const std::string_view> tails) {
  Names names;
  for (const auto& entry : map) {
    if (std::ranges::any_of(tails,
                            [&](auto tail) { return ends_with_components(entry.first, tail); })) {
      names.push_back(entry.first);
    }
  }
  return names;
}

class EmbeddingPlanner {
 public:
  EmbeddingPlanner(const sdk::Job& job, const sdk::Source& source, const BaseModel& base,
                   Changes& changes, const sdk::Edit& edit)
      : job_(job),
        base_(base),
        changes_(changes),
        edit_(edit),
        config_(job, source),
        embeddings_(keys_ending_with(base.tensors(), embedding_names)),
        heads_(keys_ending_with(base.tensors(), head_names)) {
    if (heads_.empty()) {
      heads_ = keys_ending_with(changes, head_names);
    }
  }

  void plan_tying(bool ensure_weight_tying) {
    if (!is_tied()) {
      return;
    }
    if (embeddings_.size() != 1 || heads_.size() > 1) {
      refuse("which tensors share their values cannot be told from their names");
    }
    if (!ensure_weight_tying && (is_copied(embeddings_) || is_copied(heads_))) {
      untie();
    } else {
      share(ensure_weight_tying);
    }
  }

  // PEFT saves both tensors whole if the vocabulary was resized for the training.
  void plan_resizing() {
    if (embeddings_.size() != 1 || !is_resized(embeddings_[0])) {
      return;
    }
    const std::uint64_t rows = rows_of(embeddings_[0]);
    Names names = embeddings_;
    for (const std::string& head : heads_) {
      names.insert(names.end(), {head, sdk::concat(parent_prefix(head), "bias")});
    }
    for (const std::string& name : names) {
      if (changes_.contains(name) || (base_.find(name) && name != tied_copy_)) {
        require_rows(name, rows);
        changes_[name].may_resize = true;
      }
    }
    config_.set(edit_, "vocab_size", sdk::Value::integer(rows));
    job_.warn("the adapter resizes the vocabulary to ", rows,
              " tokens, so the merged model needs the tokenizer that it was trained with");
  }

 private:
  [[noreturn]] static void refuse(std::string_view reason) {
    sdk::fail(ZT_ERROR_UNSUPPORTED,
              "the adapter changes tied embeddings (tie_word_embeddings), and ", reason);
  }

  // Transformers 4 leaves the key out where it is true, and Safetensors files leave out the head.
  bool is_tied() const {
    if (const sdk::Value tied = config_["tie_word_embeddings"]; !tied.is_null()) {
      return sdk::is_set(tied);
    }
    const bool stores_head = !heads_.empty() && base_.find(heads_[0]);
    if (stores_head && config_.exists()) {
      sdk::fail(ZT_ERROR_INVALID_INPUT, "the adapter changes an embedding or '", heads_[0],
                "', and config.json does not say whether they are one tensor; give it "
                "tie_word_embeddings");
    }
    return !stores_head && (!heads_.empty() || has_head_class());
  }

  bool has_head_class() const {
    return std::ranges::any_of(sdk::names_in(config_["architectures"]), [](const auto& name) {
      return std::ranges::any_of(head_classes, [&](auto tail) { return name.ends_with(tail); });
    });
  }

  const SavedTensor* saved(const std::string& name) const {
    const auto change = changes_.find(name);
    return change == changes_.end() ? nullptr : change->second.saved;
  }

  bool is_copied(const Names& names) const {
    return !names.empty() && saved(names[0]) != nullptr && saved(names[0])->is_copy;
  }

  // The two stay one tensor, which gets the changes of both.
  void share(bool ensure_weight_tying) {
    Change& shared = changes_[embeddings_[0]];
    if (!heads_.empty()) {
      const Change head = changes_[heads_[0]];
      changes_.erase(heads_[0]);
      shared.saved = head.saved != nullptr ? head.saved : shared.saved;
      shared.updates.insert(shared.updates.end(), head.updates.begin(), head.updates.end());
      shared.tied_copy = tied_copy_ = base_.find(heads_[0]) ? heads_[0] : "";
    }
    if (ensure_weight_tying && shared.updates.size() > 1) {
      refuse(
          "with ensure_weight_tying PEFT's merge adds their one update twice, which is not the "
          "model that was trained");
    }
    if (!shared.updates.empty() && (!heads_.empty() || has_head_class())) {
      job_.warn("'", embeddings_[0],
                "' is also the output head, so an update of either changes "
                "both, as in PEFT's merge and unlike in training");
    }
  }

  void untie() {
    if (sdk::is_set(config_["is_encoder_decoder"])) {
      refuse("modules_to_save unties them, which is not implemented for an encoder and decoder");
    }
    if (heads_.empty()) {
      if (!has_head_class()) {
        return;
      }
      if (std::ranges::count(lm_head_embeddings, embeddings_[0]) == 0) {
        refuse("modules_to_save unties them, but neither file has the output head's name");
      }
      heads_.emplace_back(head_names[0]);
    }
    if (!base_.find(heads_[0])) {
      changes_[heads_[0]].stand_in = base_.find(embeddings_[0]);
    }
    config_.set(edit_, "tie_word_embeddings", sdk::Value::boolean(false));
  }

  // Of the saved tensor; 0 if there is none.
  std::uint64_t rows_of(const std::string& name) const {
    const SavedTensor* tensor = saved(name);
    return tensor == nullptr || tensor->tensor->shape.empty() ? 0 : tensor->tensor->shape[0];
  }

  bool is_resized(const std::string& name) const {
    const auto& shape = base_.find(name)->shape;
    return rows_of(name) != 0 && !shape.empty() && rows_of(name) != shape[0];
  }

  void require_rows(const std::string& name, std::uint64_t rows) const {
    if (rows_of(name) != rows) {
      sdk::fail(ZT_ERROR_INVALID_INPUT, "the adapter resizes '", embeddings_[0], "' to ", rows,
                " rows, but holds no '", name, "' of that size");
    }
  }

  const sdk::Job& job_;
  const BaseModel& base_;
  Changes& changes_;
  const sdk::Edit& edit_;
  ModelConfig config_;
  Names embeddings_;
  Names heads_;
  std::string tied_copy_;
};

}  // namespace

void plan_embeddings(const sdk::Job& job, const sdk::Source& source, const BaseModel& base,
                     const AdapterConfig& adapter, Changes& changes, const sdk::Edit& edit) {
  if (keys_ending_with(changes, embedding_names).empty() &&
      keys_ending_with(changes, head_names).empty()) {
    return;
  }
  EmbeddingPlanner planner(job, source, base, changes, edit);
  planner.plan_tying(adapter.ensure_weight_tying);
  planner.plan_resizing();
}

}  // namespace zt::lora
