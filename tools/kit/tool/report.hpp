// The child's side of kit/protocol.hpp.
#pragma once

#include <functional>

#include "base/fail.hpp"
#include "kit/protocol.hpp"

namespace zt::kit {

void report(Tag tag, std::string_view text = {});

// A check throws this if it has nothing to try.
struct Skip {
  std::string reason;
};

// A check fails by throwing anything else, such as this.
template <class... Args>
[[noreturn]] void finding(fmt::format_string<Args...> cause, Args&&... args) {
  fail(ErrorKind::Plugin, cause, std::forward<Args>(args)...);
}

// Runs and reports one check, and says whether it passed.
bool check(std::string_view name, const std::function<void()>& body);
// The same for one that may have something to say when it passes.
bool check_with_note(std::string_view name, const std::function<std::string()>& body);

// Bad input may be refused, but not as a fault of the plugin.
void allow_refusal(const std::function<void()>& body);

}  // namespace zt::kit
