// A model of a known family, read from either side: its settings, and its tensors by name.
#pragma once

#include <map>

#include "runtimes/common/architectures/descriptors.hpp"
#include "runtimes/common/architectures/formula.hpp"

namespace zt::architectures {

using Shape = std::vector<std::uint64_t>;
using Side = Tensor::Side;

inline constexpr std::string_view embeddings_name = "token_embd.weight";
inline constexpr std::string_view output_name = "output.weight";

// Whether they have one shape and the same numbers. It reads them up to the first difference.
bool have_equal_values(const sdk::TensorHandle& a, const sdk::TensorHandle& b);

class Model final : public Scope {
 public:
  using Tensors = std::map<std::string, sdk::TensorHandle, std::less<>>;

  // Refuses a model of no known family.
  Model(const sdk::Job& job, const sdk::Source& source, Side side);

  const sdk::Job& job() const { return job_; }
  const Family& family() const { return descriptor_.family; }
  Side side() const { return side_; }
  bool is_gguf() const { return side_ == Tensor::GGUF; }
  // That of the language model; null for a GGUF.
  const sdk::Value& config() const { return config_; }

  sdk::Value evaluate(std::string_view formula, Position at = {}) const;
  // An empty formula holds.
  bool holds(std::string_view formula, Position at = {}) const;
  std::uint64_t count(std::string_view formula, Position at = {}) const;
  Shape counts(std::string_view formulas, Position at = {}) const;
  double real(std::string_view formula, Position at = {}) const;

  sdk::Value value_of(const Setting& setting, Position at = {}) const;
  // The default of Transformers' class, or null.
  sdk::Value default_of(std::string_view setting) const { return defaults_[setting]; }
  const Setting* find_setting(std::string_view name) const;
  // Refuses a value that llama.cpp has fixed at another, unless its name is among `ignored`.
  void check_settings(std::span<const std::string> ignored = {}) const;

  // With the architecture's name before it.
  std::string full_key(std::string_view key) const;
  // Of a GGUF; null if it lacks the key.
  sdk::Value key(std::string_view key) const;

  // The form in which names are compared.
  std::string canonical(std::string name) const;
  // By canonical name. A head that only repeats the embeddings is not among them.
  const Tensors& tensors() const { return tensors_; }
  sdk::TensorHandle find(const std::string& name) const;

  sdk::Value variable(std::string_view name, Position at) const override;
  sdk::Value ask_gguf(std::string_view function, std::string_view name) const override;
  std::uint64_t layer_count(Position at = {}) const override;

 private:
  void choose_by_model_type(const sdk::Value& whole_config);
  void choose_by_architecture();
  void index_tensors(const sdk::Source& source);
  void tie_head();
  sdk::Value from_config(const Setting& setting, Position at) const;
  sdk::Value from_gguf(const Setting& setting, Position at) const;
  // What the user knows it as.
  std::string label_of(const Setting& setting) const;

  sdk::Job job_;
  Side side_;
  Descriptor descriptor_;
  sdk::Value attributes_;
  sdk::Value config_;
  sdk::Value defaults_;
  Tensors tensors_;
  bool tied_ = false;
};

// Gives the count, or refuses one that llama.cpp does not run.
std::uint64_t check_layer_count(std::uint64_t layers);
// A setting's path in config.json; empty if it has none.
std::string_view place_of(const Setting& setting);

}  // namespace zt::architectures
