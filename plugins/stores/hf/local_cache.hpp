// The cache that huggingface_hub fills. It is only read.
#pragma once

#include "hf/address.hpp"
#include "hf/listing.hpp"
#include "zt/sdk/store.hpp"

namespace zt::hf {

bool is_offline();
// For what is needed offline and is not in the cache.
[[noreturn]] void fail_offline(zt_error_kind kind, std::string_view what);

class LocalCache {
 public:
  explicit LocalCache(const Address& address);

  // What the revision stood for when it was last downloaded.
  std::string commit() const;

  // In those below, the revision is a commit. With a full listing, the cache knows of the files
  // that it lacks.
  bool has_full_listing() const;
  Listing listing(const sdk::Job& job, const std::string& folder) const;
  // The address's file. Null unless it is here, with the entry's length.
  std::unique_ptr<sdk::Object> open(const Entry& file, sdk::Object::Info info) const;

 private:
  std::string tree_path() const;
  std::string snapshot_path() const;
  Listing list_snapshot(const std::string& folder) const;

  Address address_;
  std::string folder_;  // the repository's
};

}  // namespace zt::hf
