// Throwing errors, saying where they happened, and arithmetic that cannot overflow unseen.
#pragma once

#include <fmt/core.h>

#include "zt/error.hpp"
#include "zt/sdk/checked.hpp"

namespace zt {

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(kind, fmt::format(cause, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail(const Remedy& remedy, ErrorKind kind, fmt::format_string<Args...> cause,
                       Args&&... args) {
  throw Error(kind, fmt::format(cause, std::forward<Args>(args)...))
      .with_remedy(remedy.option, remedy.value);
}

// Refuses an input under a named rule of the .zt specification.
template <class... Args>
[[noreturn]] void reject(std::string_view rule, fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(ErrorKind::Malformed, fmt::format(cause, std::forward<Args>(args)...),
              std::string(rule));
}

// Refuses a request that is wrong whatever the files hold.
template <class... Args>
[[noreturn]] void misuse(fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(ErrorKind::InvalidInput, fmt::format(cause, std::forward<Args>(args)...), "Usage");
}

template <class... Args>
[[noreturn]] void misuse(const Remedy& remedy, fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(ErrorKind::InvalidInput, fmt::format(cause, std::forward<Args>(args)...), "Usage")
      .with_remedy(remedy.option, remedy.value);
}

// For a system call that failed with `code`, an errno: "PATH: cannot ACTION: REASON".
[[noreturn]] void fail_system(int code, std::string_view action, std::string_view path);

// Runs `body`, and adds the file to an error that names none.
template <class Body>
decltype(auto) in_file(std::string_view path, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw error.in_file(path);
  }
}

template <class Body>
decltype(auto) in_tensor(std::string_view name, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw error.in_tensor(name);
  }
}

using sdk::ceil_div;
using sdk::Checked;
using sdk::checked_add;
using sdk::checked_mul;
using sdk::element_count;
using sdk::packed_length;
using sdk::round_up;
using sdk::within;

}  // namespace zt
