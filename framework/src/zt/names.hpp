// The spelling of names and digests (specification, sections 3.4, 3.5 and 7.1).
#pragma once

#include "zt/value.hpp"

namespace zt {

// `what` is for the message: "tensor name", "part name" or "attribute key".
void check_zt_name(std::string_view name, std::string_view what);
// Of a map: its keys are names.
void check_attribute_keys(const Value& attributes);
void check_shard_name(std::string_view name);
void check_digest_spelling(std::string_view digest);

}  // namespace zt
