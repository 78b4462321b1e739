#include "kit/tool/self_test/known_answers.hpp"

#include "profile.pb.h"

namespace zt {

std::vector<KnownAnswer> known_answers(const Descriptor& descriptor) {
  std::vector<KnownAnswer> answers;
  for (const registry::Vector& vector : descriptor.message->vectors()) {
    answers.push_back({.name = vector.name(),
                       .shape = {vector.shape().begin(), vector.shape().end()},
                       .attributes_json = vector.attributes_json(),
                       .hex = vector.hex(),
                       .encoded_hex = vector.encoded_hex(),
                       .values = {vector.values().begin(), vector.values().end()},
                       .inputs = {vector.inputs().begin(), vector.inputs().end()},
                       .options = {vector.options().begin(), vector.options().end()},
                       .breaks = vector.breaks()});
    for (const registry::VectorPart& part : vector.parts()) {
      answers.back().parts.push_back({part.name(), part.dtype(), part.type(), part.hex()});
    }
  }
  return answers;
}

}  // namespace zt
