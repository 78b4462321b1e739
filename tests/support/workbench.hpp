// A scratch folder in which a format's tests open and convert files by their short names.
#pragma once

#include <map>

#include "support/testing.hpp"
#include "zt/convert.hpp"

namespace zt::testing {

class Workbench : public Scratch {
 public:
  Workbench() {
    context.warn = [this](std::string_view message) { warnings += std::string(message) + "\n"; };
  }

  Source open(std::string_view name, Options options = {}) const {
    return Source::open(path(name), {.options = std::move(options)}, context);
  }
  Source open_bytes(std::string_view name, std::string_view bytes) const {
    write(name, bytes);
    return open(name);
  }
  Error refusal_of(std::string_view name, const Options& options = {}) const {
    return refusal([&] { open(name, options); });
  }

  ConvertReport save(const Source& source, std::string_view name,
                     ConvertOptions options = {}) const {
    options.sync = false;
    options.force = true;
    return convert(source, path(name), options);
  }
  // The source as it comes out of a .zt file.
  Source through_zt(const Source& source, const ConvertOptions& options = {}) {
    const std::string name = "middle-" + std::to_string(++middles_) + ".zt";
    save(source, name, options);
    return open(name);
  }

  // The content of each file in a folder, whose name ends with '/'.
  std::map<std::string, std::string> files_in(const std::string& folder) const {
    std::map<std::string, std::string> files;
    for (const std::string& entry : entries()) {
      if (entry.starts_with(folder)) {
        files[entry.substr(folder.size())] = read(entry);
      }
    }
    return files;
  }

  Context context;
  std::string warnings;

 private:
  int middles_ = 0;
};

inline std::string bytes_of(const Source& source, std::string_view tensor) {
  return bytes_of(source.tensor(tensor).part());
}

// In the catalog's order, each followed by a space.
inline std::string names_of(const Source& source) {
  std::string names;
  for (const TensorInfo& tensor : source.catalog().tensors) {
    names += tensor.name + " ";
  }
  return names;
}

}  // namespace zt::testing
