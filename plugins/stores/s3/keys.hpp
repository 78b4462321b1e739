// Where the keys that sign requests come from.
#pragma once

#include "s3/profile.hpp"
#include "s3/signature.hpp"

namespace zt::s3 {

class KeySource {
 public:
  // No keys.
  KeySource() = default;
  // Refuses a profile whose keys would have to come from a service of AWS. With
  // `variables_come_first`, the environment's keys count before the profile's.
  KeySource(const Profile& profile, bool variables_come_first);

  bool is_anonymous() const { return fixed_.key_id.empty() && process_.empty(); }
  Credentials current(const sdk::Job& job, bool cancellable) const;
  // The server says that these have expired. False if no others can be had.
  bool discard(const Credentials& expired) const;

 private:
  Credentials fixed_;
  std::string process_;  // a credential_process
};

}  // namespace zt::s3
