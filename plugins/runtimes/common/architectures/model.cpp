// Finding a model's family, and its tensors.
#include "runtimes/common/architectures/model.hpp"

#include <algorithm>
#include <cstring>

#include "runtimes/common/architectures/config.hpp"
#include "runtimes/common/architectures/mlx_experts.hpp"

namespace zt::architectures {
namespace {

using sdk::Value;

constexpr std::string_view how_to_add = "; a descriptor on the plugin path would add it";

bool serves(const Family& family, std::string_view model_type) {
  return std::count(family.model_types().begin(), family.model_types().end(), model_type) != 0;
}

}  // namespace

bool have_equal_values(const sdk::TensorHandle& a, const sdk::TensorHandle& b) {
  constexpr std::uint64_t batch = 1U << 16;
  std::vector<float> ours(batch);
  std::vector<float> theirs(batch);
  for (std::uint64_t first = 0; a->shape == b->shape && first < a.elements(); first += batch) {
    const std::size_t count = std::min(batch, a.elements() - first);
    a.read_values(first, std::span(ours).first(count));
    b.read_values(first, std::span(theirs).first(count));
    if (std::memcmp(ours.data(), theirs.data(), count * sizeof(float)) != 0) {
      return false;
    }
  }
  return a->shape == b->shape;
}

Model::Model(const sdk::Job& job, const sdk::Source& source, Side side)
    : job_(job), side_(side), attributes_(source.attributes()) {
  if (is_gguf()) {
    index_tensors(source);
    choose_by_architecture();
  } else {
    choose_by_model_type(read_config(job, source));
    index_tensors(source);
  }
  defaults_ = Value::map({});
  for (const std::string& text : family().defaults()) {
    for (const auto& [name, value] : sdk::entries_of(job.parse_json(text))) {
      defaults_ = with_path(defaults_, name, value);
    }
  }
  tie_head();
}

void Model::choose_by_model_type(const Value& whole_config) {
  if (!whole_config["model_type"].is_text()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT,
              "the model's family is unknown without a config.json that has a model_type");
  }
  config_ = language_model_config(whole_config);
  const std::string type(whole_config["model_type"].as_text());
  const std::string inner_type = sdk::text_or(config_["model_type"], type);
  const Descriptors descriptors(job_);
  for (const Descriptor& descriptor : descriptors.all()) {
    if (serves(descriptor.family, type) && serves(descriptor.family, inner_type)) {
      descriptor_ = descriptors.complete(descriptor);
      return;
    }
  }
  sdk::fail(ZT_ERROR_UNSUPPORTED, "no known family has the model_type '", type,
            inner_type != type ? "' with the language model '" + inner_type : "", "'", how_to_add);
}

void Model::choose_by_architecture() {
  const std::string name = sdk::text_or(attributes_["general.architecture"], "");
  if (name.empty()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "the model's family is unknown without general.architecture");
  }
  const Descriptors descriptors(job_);
  for (const Descriptor& descriptor : descriptors.all()) {
    if (descriptor.family.architecture() == name && descriptor.family.model_types_size() > 0) {
      descriptor_ = descriptors.complete(descriptor);
      if (holds(family().when())) {
        return;
      }
    }
  }
  sdk::fail(ZT_ERROR_UNSUPPORTED, "no known family has the architecture '", name, "'", how_to_add);
}

std::string Model::canonical(std::string name) const {
  for (const Rename& rename : family().renames()) {
    const bool anchored = rename.from().starts_with('^');
    const std::string_view from = std::string_view(rename.from()).substr(anchored ? 1 : 0);
    if (const std::size_t at = name.find(from); at != std::string::npos && (at == 0 || !anchored)) {
      name.replace(at, from.size(), rename.to());
    }
  }
  return name;
}

void Model::index_tensors(const sdk::Source& source) {
  const std::vector<sdk::TensorHandle> tensors = unstack_mlx_experts(source.tensors());
  for (const sdk::TensorHandle& tensor : tensors) {
    const auto [known, is_new] =
        tensors_.emplace(is_gguf() ? tensor->name : canonical(tensor->name), tensor);
    if (!is_new) {
      sdk::fail(ZT_ERROR_MALFORMED, "'", known->second->name, "' and '", tensor->name,
                "' are two names for one tensor");
    }
  }
  for (const sdk::TensorHandle& tensor : delta_net_in(Form::Transformers, job_, config_, tensors)) {
    tensors_[canonical(tensor->name)] = tensor;
  }
}

sdk::TensorHandle Model::find(const std::string& name) const {
  const auto found = tensors_.find(is_gguf() ? name : canonical(name));
  return found != tensors_.end() ? found->second : sdk::TensorHandle();
}

// A checkpoint of a tied model has either name, or both. Where both differ, Transformers unties.
void Model::tie_head() {
  if (is_gguf()) {
    tied_ = !tensors_.contains(output_name);
    return;
  }
  const auto name_for = [&](std::string_view gguf) {
    const auto& rules = family().tensors();
    const auto rule = std::find_if(rules.begin(), rules.end(),
                                   [&](const Tensor& row) { return row.gguf() == gguf; });
    return rule != rules.end() ? canonical(rule->transformers()) : "";
  };
  tied_ = find_setting("tie_word_embeddings") != nullptr && holds("tie_word_embeddings");
  const auto head = tensors_.find(name_for(output_name));
  if (tied_ && head != tensors_.end()) {
    const auto [embeddings, is_new] = tensors_.emplace(name_for(embeddings_name), head->second);
    tied_ = is_new || have_equal_values(embeddings->second, head->second);
    if (tied_) {
      tensors_.erase(head);
    }
  }
}

}  // namespace zt::architectures
