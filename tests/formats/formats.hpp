// Runs a test over every format that can be written, and so over the provider that reads it back.
#pragma once

#include "support/workbench.hpp"

namespace zt::testing {

class Format : public Workbench {
 public:
  Format(std::string format_name, std::string format_extension)
      : name(std::move(format_name)), extension(std::move(format_extension)) {}

  // Gives the path to open the result by.
  std::string store(const Source& source, const std::string& stem = "m",
                    ConvertOptions options = {}) const {
    options.format = name;
    return save(source, stem + extension, options).files.at(0).path;
  }
  Source round_trip(const Source& source, const std::string& stem = "m") const {
    return Source::open(store(source, stem), {}, context);
  }

  std::string name;
  std::string extension;
};

void for_each_format(const std::function<void(Format&)>& test);

// Tensors and attributes that every format must take: in no sorted order, of several widths, a
// scalar, an empty one, two equal ones, and one that is larger than a piece of the pipeline.
Catalog sample_catalog();

// The same names, shapes, types and bytes.
void check_same_tensors(const Source& found, const Source& expected);

}  // namespace zt::testing
