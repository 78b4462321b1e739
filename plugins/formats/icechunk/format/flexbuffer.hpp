// FlexBuffers, in which a repository keeps its configuration.
#pragma once

#include "icechunk/format/envelope.hpp"

namespace zt::icechunk {

sdk::Value decode_flexbuffer(const sdk::Job& job, const Payload& stored);
Payload encode_flexbuffer(const sdk::Value& value);

}  // namespace zt::icechunk
