// Builds the opcodes of a pickle.
#pragma once

#include "support/damage.hpp"

namespace zt::testing::pickling {

inline std::string text(const std::string& word) { return "X" + little(word.size(), 4) + word; }
inline std::string number(std::uint64_t value) { return "\x8a\x08" + little(value, 8); }
inline std::string pickle(const std::string& body) { return "\x80\x02" + body + "."; }

}  // namespace zt::testing::pickling
