// Making checkpoints for a format's plugin, and holding it to what they contain.
#pragma once

#include "zt/source.hpp"

namespace zt::kit {

// Bytes that look random, and are the same for the same arguments.
std::string noise(std::size_t count, std::uint64_t seed);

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
