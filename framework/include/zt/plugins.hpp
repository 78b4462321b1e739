// Finding and loading plugins.
#pragma once

#include "zt/vocabulary.hpp"

struct zt_host;
struct zt_plugin;

namespace zt {

struct PluginOptions {
  // Entry functions in the program itself, as in zt/abi/plugin.h. They come first.
  std::vector<const zt_plugin* (*)(const zt_host*)> linked{};
  // .so, .textproto or .architecture files. These and `linked` may override what is found later.
  std::vector<std::string> files{};
  std::vector<std::string> folders{};
  // Then search ZT_PLUGIN_PATH, the user's data folder and the install folder.
  bool search = true;
};

// An immutable set of plugins. Cheap to copy. A plugin is loaded when it is first needed.
class ZT_API Plugins {
 public:
  // Those of the default options, found once for the process.
  Plugins();
  // One of `files` or `linked` that cannot be used is an error; any other is kept as rejected.
  explicit Plugins(const PluginOptions& options);

  const Vocabulary& vocabulary() const;
  // The map {plugins, architectures, rejected, searched} that `ztconvert plugins --json` prints.
  Value describe() const;

  struct Impl;
  const Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<const Impl> impl_;
};

}  // namespace zt
