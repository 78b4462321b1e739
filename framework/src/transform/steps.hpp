// The steps that transform() is made of. Making one refuses what is wrong whatever the model.
#pragma once

#include <map>
#include <set>

#include "compute/values.hpp"
#include "source/state.hpp"
#include "zt/transform.hpp"

namespace zt {

// It validates what it changes, and no more.
using Step = std::function<Source(const Source&)>;

inline Step editing(std::function<void(const Source&, Catalog&)> edit) {
  return [edit = std::move(edit)](const Source& source) {
    Catalog catalog = source.catalog();
    edit(source, catalog);
    return SourceState::derive(source, std::move(catalog));
  };
}

// InvalidInput for a glob that matches no tensor.
void require_matches(const Catalog& catalog, std::span<const std::string> globs,
                     std::string_view purpose, std::string_view when = {});

// The arguments outlive the steps. A pattern that matches nothing is InvalidInput.

// Keeps the tensors that match a glob of `include`, if it has any, and none of `exclude`.
Step select_step(std::span<const std::string> include, std::span<const std::string> exclude);
// Each rule sees the names that the last one gave. Only the final names must differ.
Step rename_step(std::span<const RenameRule> rules);
Step settings_step(const Limits& limits, std::span<const Setting> set,
                   std::span<const std::string> unset);

// What the steps that change types tell the one after them.
struct TypeChange {
  bool follows_runtimes = true;
  std::optional<Source> prepared{};  // for the runtime, before any edit
  std::optional<Source> before{};
  std::string float_type{};
  std::string recipe{};
  // The steps before this one give the same for any rules of quantization. From there on, a tensor
  // is kept by its position, target and options, for other rules that choose the same.
  std::size_t first_own_step = 0;
  std::map<std::tuple<std::size_t, std::string, Options>, TensorInfo> made{};
  std::set<std::string> packed{};  // the input's tensors that quantized weights are made of
  bool stays_packed = false;       // they were not lifted
};

// Whether it is quantized, or an earlier step had to make floats of one that is.
bool was_quantized(const Context& context, const TypeChange& change, const TensorInfo& tensor);

Step dequantize_step(const Context& context, std::string_view type, TypeChange& change);
Step cast_step(const Context& context, std::string_view type, TypeChange& change);
// Lets the runtimes give tensors the importance weights in that file.
Step importance_step(const std::string& path);
// Applies the first rule that takes each tensor.
Step quantize_step(const Context& context, std::span<const QuantizeRule> rules, TypeChange& change);
// Brings keys, side files and the names of files in line with the new types.
Step update_types_step(const TypeChange& change);

// transform() for each of several that differ only in `quantize`.
std::vector<Source> transform_all(const Source& source, std::span<const Transforms> variants);

// Puts `result`, which has another type or layout, in the place of `tensor`.
void retype(const Context& context, TensorInfo& tensor, TensorInfo result);
// Does so for a float type, in a copy of the source's catalog. False if the tensor has that type.
bool give_float_type(const Source& source, Catalog& catalog, std::size_t index,
                     const ElementType& type);
void warn_of_no_change(const Source& source, std::string_view request);

}  // namespace zt
