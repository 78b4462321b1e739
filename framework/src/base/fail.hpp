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

template <class... Args>
[[noreturn]] void fail_in_file(std::string_view path, ErrorKind kind,
                               fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(kind, fmt::format(cause, std::forward<Args>(args)...)).in_file(path);
}

template <class... Args>
[[noreturn]] void fail_in_tensor(std::string_view name, ErrorKind kind,
                                 fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(kind, fmt::format(cause, std::forward<Args>(args)...)).in_tensor(name);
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

// Refuses a plugin that breaks the contract of the interface.
template <class... Args>
void require_of_plugin(bool holds, fmt::format_string<Args...> fault, Args&&... args) {
  if (!holds) {
    fail(ErrorKind::Plugin, fault, std::forward<Args>(args)...);
  }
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

// Runs `body`, and gives its error if that is of `kind`. Any other is thrown.
template <class Body>
std::optional<Error> catch_error(ErrorKind kind, const Body& body) {
  try {
    body();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != kind) {
      throw;
    }
    return error;
  }
}

// What `body` gives, or an empty result if it fails for any reason but a cancellation.
template <class Body>
auto or_nothing(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) {
      throw;
    }
    return {};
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
