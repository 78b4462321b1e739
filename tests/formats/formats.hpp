// Runs a test over every sink, or over every provider.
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

// Every format that has a sink.
void for_each_format(const std::function<void(Format&)>& test);

// One model, stored in a provider's format by its sink or else by its sample maker.
class Sample : public Workbench {
 public:
  explicit Sample(std::string format_name);

  Source open_root(const OpenOptions& options = {}) const {
    return Source::open(root, options, context);
  }
  bool is_repository() const { return open_root().catalog().kind == SourceKind::Repository; }

  std::string format;
  Source expected;  // has "large", "z.weight" and "same.a", as sample_catalog() does
  std::string root;
};

// Fails for a provider that has neither a sink nor a sample maker.
void for_each_provider(const std::function<void(Sample&)>& test);

// Tensors and attributes that every format must take: in no sorted order, of several widths, a
// scalar, an empty one, two equal ones, and one that is larger than a piece of the pipeline.
Catalog sample_catalog();

// The same names, shapes, types and bytes.
void check_same_tensors(const Source& found, const Source& expected);

}  // namespace zt::testing
