// A descriptor's vectors as plain structs. vocab-registry/profile.proto explains every field.
#pragma once

#include "profiles/profile.hpp"

namespace zt {

struct KnownAnswer {
  struct Part {
    std::string name{};
    std::string dtype{};  // empty: the descriptor's
    std::string type{};
    std::string hex{};
  };

  std::string name{};
  std::vector<std::uint64_t> shape{};
  std::string attributes_json{};
  std::vector<Part> parts{};
  std::string hex{};
  std::string encoded_hex{};
  std::vector<float> values{};
  std::vector<float> inputs{};
  std::vector<std::string> options{};
  std::string breaks{};
};

std::vector<KnownAnswer> known_answers(const Descriptor& descriptor);

}  // namespace zt
