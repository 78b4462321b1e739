// Questions about a model, with the same answers in every format.
#pragma once

#include "zt/source.hpp"

namespace zt {

// From the runtimes, such as GGUF's keys or an attached config.json: a map with those that the
// model states of
//   text:     architecture, name
//   integers: n_layers, n_heads, n_kv_heads, embedding_length, feed_forward_length, context_length,
//             vocab_size, rope_dimension_count, expert_count, expert_used_count, file_type,
//             quantization_version
//   floats:   rope_theta, norm_epsilon
// A number that differs among the layers is an array, with an item for each.
ZT_API Value hyperparameters(const Source& source);

// One layer of a mixture of experts.
struct ExpertLayer {
  std::uint64_t layer = 0;
  std::string block{};  // how its tensors' names start, such as "blk.3."
  std::uint64_t experts = 0;
  bool stacked = false;  // each tensor holds all the experts, along its outermost dimension
  std::string router{};  // a tensor's name, or empty
  std::vector<std::string> tensors{};  // of the experts, sorted
};

// By layer. It goes by the names that the runtimes know, and reads no tensor.
ZT_API std::vector<ExpertLayer> expert_layers(const Source& source);

struct Expert {
  // Its tensors, with any biases and scales, and the model's attributes. A slice of a stack is
  // named as if the experts were stored apart. Located bytes stay where they are.
  Source source;
  // The names of its weights; empty for one that it lacks. A fused one is both `gate` and `up`.
  std::string gate{};
  std::string up{};
  std::string down{};
};

ZT_API Expert extract_expert(const Source& source, std::uint64_t layer, std::uint64_t expert);

// Of |a - b| over two tensors' values as f32. A NaN or infinity that is not in both is infinite.
struct ValueError {
  double max = 0;
  double rms = 0;
  double rms_of_a = 0;  // of a itself, with 0 for a value that is not finite
};

struct Difference {
  enum class Subject : std::uint8_t { Tensor, Attribute, Attachment };

  Subject subject = Subject::Tensor;
  std::string name{};
  // The first to differ of "presence", "shape", "layout", "parts", "dtype", "attributes", "size"
  // and "bytes"; for an attribute, "presence" or "value".
  std::string aspect{};
  std::string detail{};               // all that differs, in words
  std::optional<ValueError> error{};  // for tensors of one shape whose values can be read
};

ZT_API std::string_view to_string(Difference::Subject subject);

// Sorted by subject and name. It compares the bytes themselves, in bounded memory, under `a`'s
// context. Order, the widths of attributes, encodings and the origin record make no difference.
ZT_API std::vector<Difference> diff(const Source& a, const Source& b);

}  // namespace zt
