// Making checkpoints for a format's plugin, and holding it to what they contain.
#pragma once

#include "base/context.hpp"
#include "zt/source.hpp"

namespace zt::kit {

// Bytes that look random, and are the same for the same arguments.
std::string noise(std::size_t count, std::uint64_t seed);

// A dense tensor of such bytes.
TensorInfo made_up(std::string name, std::vector<std::uint64_t> shape, DType dtype);
// `tensor` with its parts read whole.
TensorInfo in_memory(TensorInfo tensor);
std::uint64_t stored_bytes(const TensorInfo& tensor);
// Fails unless two decodings of one tensor have the same bits.
void expect_same_values(std::span<const float> first, std::span<const float> second);

// Tensors of a layout: that of a vector, and with `several` also some that are quantized or made
// up.
std::vector<TensorInfo> samples_of(const Context& context, const std::string& layout, bool several);

// The other choices of an option, or numbers that a user would try beside its default.
std::vector<std::string> values_near_default(const OptionInfo& option);
// The ends of a number's range, 0 and -1.
std::vector<std::string> extreme_values(const OptionInfo& option);
// "a=1, b=2"
std::string spelled(const Options& options);

struct Written {
  Source model;
  std::string path;  // the root file, or a repository's folder
};

// Writes the richest of a few made-up models that the format's sink accepts, into a new folder.
// Throws Skip if it accepts none.
Written write_model(const Context& context, const std::string& format, const std::string& folder);

// Fails unless each tensor of `got` is in `expected` too, with the same types and bytes.
void require_among(const Source& got, const Source& expected);
// Fails unless the two have the same tensors.
void require_same_tensors(const Source& got, const Source& expected);

// The first few megabytes of a part, in one read.
std::string head_of(const Part& part);
// Fails unless a few ranges of the part are those of `whole`, which head_of() gave.
void compare_ranges(const Part& part, std::string_view whole, std::uint64_t seed);
// The parts that can be read.
std::vector<Part> parts_of(const Source& source);

}  // namespace zt::kit
