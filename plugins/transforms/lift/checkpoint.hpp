// A checkpoint's tensors, as the schemes take them module by module.
#pragma once

#include <map>
#include <set>

#include "common/scaled/transposer.hpp"

namespace zt::lift {

using std::literals::operator""sv;  // GCC 12 takes no plain literal in a constant list
using scaled::Shape;
using sdk::TensorHandle;
using Types = std::initializer_list<std::string_view>;

inline constexpr Types float_types = {"f32"sv, "f16"sv, "bf16"sv};
inline constexpr Types e8m0_types = {"f8_e8m0"sv, "u8"sv};

// A dense tensor's type, or else its layout.
std::string_view type_of(const sdk::Tensor& tensor);

class Checkpoint;

// The tensors whose names start alike. Every error names the one at fault, or else the module.
class Module {
 public:
  Module(Checkpoint& checkpoint, std::string name)
      : checkpoint_(checkpoint), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  // As its settings spell it, without the model's folder.
  std::string own_name() const;
  const sdk::Job& job() const;
  const scaled::Transposer& transposer() const;

  // No tensor if there is none. It stays in the checkpoint.
  TensorHandle find(std::string_view suffix) const;
  // These remove it from the checkpoint, and refuse one that is missing or does not fit.
  TensorHandle take(std::string_view suffix, Types types);
  TensorHandle take(std::string_view suffix, Types types, const Shape& shape);
  // Of one element.
  TensorHandle take_scalar(std::string_view suffix, Types types);
  // A matrix, or if `stacks` any number of them. Not empty.
  TensorHandle take_codes(std::string_view suffix, Types types, bool stacks = false);
  // The optional part "groups", which is left out if it says nothing.
  void take_group_index(std::string_view suffix, std::uint64_t columns, std::uint64_t size,
                        std::vector<scaled::NewPart>& parts);

  // Gives the module its weight, where the first tensor that was taken lay.
  void put(const TensorHandle& weight);
  TensorHandle make(sdk::Tensor weight, const std::vector<scaled::NewPart>& parts) const;
  // Of ztconvert.scaled/1.
  void put(const Shape& shape, const scaled::Blocks& blocks,
           const std::vector<scaled::NewPart>& parts, std::string_view suffix = ".weight");

  template <class... Pieces>
  [[noreturn]] void refuse(const Pieces&... pieces) const {
    sdk::fail(ZT_ERROR_MALFORMED, "the quantized module '", name_, "' ", pieces...);
  }

 private:
  Checkpoint& checkpoint_;
  std::string name_;
  std::vector<std::string> taken_;
  sdk::Value origin_;  // of the first of those
};

// One model: the whole input, or a subfolder of a pipeline, with which its tensors' names start.
class Checkpoint {
 public:
  using Tensors = std::map<std::string, TensorHandle, std::less<>>;

  Checkpoint(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit,
             std::string folder, std::span<const TensorHandle> tensors);

  // Those that have a tensor of this suffix and, if any are given, one of these types.
  std::vector<Module> modules_with(std::string_view suffix, Types types = {});
  // The dense tensors that no module took.
  const Tensors& rest() const { return rest_; }
  // Those of the tensors that modules took.
  const std::set<std::string, std::less<>>& taken_types() const { return taken_types_; }
  bool changed() const { return !taken_types_.empty(); }

 private:
  friend class Module;

  sdk::Job job_;
  sdk::Source source_;
  sdk::Edit edit_;
  scaled::Transposer transposer_;
  std::string folder_;
  Tensors rest_;
  std::set<std::string, std::less<>> taken_types_;
};

// A scalar or a table, for a part that is always f32.
TensorHandle in_f32(const sdk::Job& job, const TensorHandle& tensor);
// Scales as a part, where plain bytes are E8M0.
scaled::NewPart scales_part(const TensorHandle& scales);

}  // namespace zt::lift
