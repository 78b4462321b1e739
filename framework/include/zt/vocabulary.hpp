// The layouts, logical types and encodings that a reader or writer knows.
#pragma once

#include "zt/catalog.hpp"

struct zt_layout;
struct zt_logical_type;
struct zt_encoding;

namespace zt {

// A value: adding to a copy leaves the original as it was.
class ZT_API Vocabulary {
 public:
  // The registry's profiles, with their rules. Plugins::vocabulary() adds the plugins'.
  Vocabulary();

  // A profile that is only a descriptor, in the text format of vocab-registry/profile.proto.
  void add(std::string_view descriptor);
  // Profiles with code, as in zt/abi/profile.h. What they point to must outlive every copy.
  void add(const zt_layout& layout);
  void add(const zt_logical_type& type);
  void add(const zt_encoding& encoding);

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
