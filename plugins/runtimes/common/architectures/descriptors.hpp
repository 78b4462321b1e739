// The families: ours, and those in files on the plugin path.
#pragma once

#include <set>

#include "architecture.pb.h"
#include "zt/sdk/source.hpp"

namespace zt::architectures {

struct Descriptor {
  std::string name;  // of its file, less the extension
  std::string path;  // empty for one of ours
  Family family;
};

class Descriptors {
 public:
  // A file that is no descriptor is an error, since it may be meant to replace one of ours.
  explicit Descriptors(const sdk::Job& job);

  // The user's come first. They are as written, without what they inherit.
  const std::vector<Descriptor>& all() const { return all_; }
  // With all that it extends, each once. One that extends its own name extends the next of that
  // name.
  Descriptor complete(const Descriptor& descriptor) const;

 private:
  void inherit(Family& family, const Descriptor& from, std::set<const Descriptor*>& seen) const;

  std::vector<Descriptor> all_;
};

// For zt_runtime.architectures.
sdk::Value list_architectures(const sdk::Job& job);

}  // namespace zt::architectures
