// Picks one model among the weight files of a Hugging Face folder, by their names:
//
//   model.safetensors                 model.fp16.safetensors
//   model-00001-of-00002.safetensors  model.fp16-00001-of-00002.safetensors
//   model.safetensors.index.json      model.safetensors.index.fp16.json
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "zt/sdk/value.hpp"

namespace zt::common {

inline constexpr std::uint64_t most_shards = 99'999;

struct WeightNaming {
  std::vector<std::string_view> extensions;   // lower case, with the dot
  std::vector<std::string_view> usual_stems;  // preferred to other models, the first most
};

// One model's files, as far as their names tell.
struct WeightSet {
  std::string stem{};   // with its variant: "model.fp16"
  std::string index{};  // or empty
  // Without an index, one file or a numbered set. With one, the numbered set beside it, if there
  // is just one.
  std::vector<std::string> files{};
  bool numbered = false;
  std::string whole{};  // beside an index: the one file of the same stem

  // The files, with those that a numbered set lacks.
  std::vector<std::string> members() const;
};

std::vector<WeightSet> group_weight_files(const std::vector<std::string>& names,
                                          const WeightNaming& naming);

// Takes the variant that was asked for, or else the plain model; then an indexed one, then one with
// a usual name. Refuses a tie.
WeightSet choose_weight_set(std::vector<WeightSet> sets, std::string_view variant,
                            const WeightNaming& naming);

// Whether a file of that name, in any format, may be the model whose index has the stem `stem`. An
// adapter or a trainer's state is not.
bool names_whole_model(std::string_view name, std::string_view stem);

// "model.fp16" for "model.EXT.index.fp16.json" and for "model.fp16.EXT.index.json".
std::optional<std::string> index_stem(std::string_view name, std::string_view extension);

// For Sink::parse_name, of a format whose shards have such an index.
sdk::Value parse_weight_name(std::string_view name);

}  // namespace zt::common
