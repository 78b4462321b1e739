// The checks of a provider, each on one checkpoint that it reads well.
#pragma once

#include "zt/source.hpp"

namespace zt::kit {

struct Sample {
  Context context;
  std::string format;
  std::string path;

  Source open() const { return Source::open(path, {.format = format}, context); }
};

void check_ranges(const Sample& sample);
void check_threads(const Sample& sample);

// It must ask about the sizes in a file, and stop when it is refused.
void check_limits(const Sample& sample);

// These two work on a copy at `spare`.
void check_truncation(const Sample& sample, const std::string& spare);
void check_damage(const Sample& sample, const std::string& spare);

// Needs no sample: files that have the format's magic bytes and then nothing of sense.
void check_junk(const Context& given_context, const std::string& format);

}  // namespace zt::kit
