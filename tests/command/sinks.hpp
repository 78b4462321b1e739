// The formats that the command writes, for tests that hold for all of them.
#pragma once

#include "command/process.hpp"

namespace zt::testing {

inline Words sink_names() {
  Words names = {"zt"};
  const Value plugins = succeed(Scratch(), {"plugins", "--json"}).json()["plugins"];
  for (std::size_t i = 0; i < plugins.size(); ++i) {
    const Value sinks = plugins.item(i)["sinks"];
    for (std::size_t k = 0; k < sinks.size(); ++k) {
      names.emplace_back(*sinks.item(k)["name"].as_text());
    }
  }
  return names;
}

}  // namespace zt::testing
