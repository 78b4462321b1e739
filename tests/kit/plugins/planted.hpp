#pragma once

#include <csignal>
#include <cstdlib>

#include "zt/sdk/plugin.hpp"

namespace sdk = zt::sdk;

void add_layouts(sdk::Plugin& plugin);

// As in a vendor's binary, which has no sanitizer to catch these.
[[noreturn]] inline void crash() {
  std::signal(SIGFPE, SIG_DFL);
  std::raise(SIGFPE);
  std::abort();
}

[[gnu::no_sanitize_address, gnu::noinline]] inline void touch(const void* address) {
  std::signal(SIGSEGV, SIG_DFL);
  static_cast<void>(static_cast<char>(*static_cast<const volatile char*>(address)));
}
