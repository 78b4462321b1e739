// The digest of an array's bytes, in its record. Another program may rewrite the array and leave
// the record as it was, so a digest holds only within its scope: for one node, of one shape, with
// one list of manifests. A manifest never changes, so any other chunk means another manifest.
#pragma once

#include "icechunk/format/snapshot.hpp"

namespace zt::icechunk {

// The entries of a record for the digest of an array whose manifests are final. None for an empty
// `digest`.
sdk::Value::Entries digest_entries(const Node& array, std::string_view digest);
// Those that a record has, in scope or not.
sdk::Value::Entries digest_entries(const sdk::Value& record);

// Empty unless the record has a digest whose scope is still the array's.
std::string recorded_digest(const Node& array, const sdk::Value& record);

}  // namespace zt::icechunk
