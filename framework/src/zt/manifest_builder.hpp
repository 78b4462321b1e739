// The manifest of a Writer, which takes only what its form allows.
#pragma once

#include <set>

#include "zt/writer.hpp"

namespace zt {

class ManifestBuilder {
 public:
  ManifestBuilder(WriterForm form, Manifest start);

  void set_attributes(const Value& attributes);
  void add_shard(const Shard& shard);
  // Throws unless add() may follow. It does not look at blobs or layouts.
  void admit(const ManifestObject& object) const;
  void add(ManifestObject object);
  void link(ManifestObject object, std::string_view shard, const Vocabulary& vocabulary);
  // Empty for a data shard.
  std::string finish() &&;

  // InvalidInput in canonical form. `what` is a noun phrase.
  void forbid_if_canonical(std::string_view what) const;

 private:
  void require_manifest(std::string_view what) const;
  void require_nfc(std::span<const std::string> names) const;

  WriterForm form_;
  Manifest manifest_;
  std::set<std::string> names_;
};

}  // namespace zt
