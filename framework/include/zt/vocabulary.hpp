// The layouts, logical types and encodings that a reader or writer knows.
#pragma once

#include "zt/catalog.hpp"

namespace zt {

// Immutable and cheap to copy. A program adds profiles as a plugin: see PluginOptions::linked.
class ZT_API Vocabulary {
 public:
  // The registry's profiles, with their rules. Plugins::vocabulary() adds the plugins'.
  Vocabulary();

  std::vector<std::string> ids() const;
  // The map that zt_job_api.describe_profile documents; null for a profile that is not here.
  Value describe(std::string_view id) const;
  // The same for the profile that `format` calls `alias`.
  Value describe_alias(std::string_view format, std::string_view alias) const;

  // Applies the metadata rules of a tensor's layout and types. Unknown ones pass.
  void check(const TensorInfo& tensor) const;

  struct Impl;
  const Impl& impl() const { return *impl_; }

 private:
  friend struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace zt
