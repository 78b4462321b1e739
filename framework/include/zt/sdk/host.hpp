// The host's services, and errors across the interface.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "zt/abi/plugin.h"

namespace zt::sdk {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

inline Bytes as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

namespace detail {

inline std::atomic<const zt_host*> host_table{nullptr};  // set by the plugin's entry

inline zt_str str(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view view(zt_str text) { return {text.data, text.size}; }

// A zeroed struct of the interface, with its size set.
template <class Struct>
Struct sized() {
  Struct result{};
  result.size = sizeof(Struct);
  return result;
}

inline void append(std::string& text, std::string_view piece) { text += piece; }
template <std::integral Integer>
void append(std::string& text, Integer piece) {
  text += std::to_string(piece);
}

}  // namespace detail

inline const zt_host& host() { return *detail::host_table.load(std::memory_order_acquire); }

// Joins strings and integers.
template <class... Pieces>
std::string concat(const Pieces&... pieces) {
  std::string text;
  (detail::append(text, pieces), ...);
  return text;
}

// What SDK calls throw, and what a plugin throws to refuse. The fields are zt_error_info's.
struct Error : std::exception {
  Error(zt_error_kind error_kind, std::string error_cause)
      : kind(error_kind), cause(std::move(error_cause)) {}
  const char* what() const noexcept override { return cause.c_str(); }

  zt_error_kind kind;
  std::string cause;
  std::string rule;
  std::string path;
  std::string tensor;
  std::optional<std::uint64_t> offset;
  std::string option;
  std::string value;
};

template <class... Pieces>
[[noreturn]] void fail(zt_error_kind kind, const Pieces&... pieces) {
  throw Error(kind, concat(pieces...));
}

// The option that would lift a refusal: {"exclude", "GLOB"}, {"input_options", "index=ignore"}.
struct Remedy {
  std::string option;
  std::string value{};
};

template <class... Pieces>
[[noreturn]] void fail(Remedy remedy, zt_error_kind kind, const Pieces&... pieces) {
  Error error(kind, concat(pieces...));
  error.option = std::move(remedy.option);
  error.value = std::move(remedy.value);
  throw Error(std::move(error));
}

// Refuses a request that is wrong whatever the files hold.
template <class... Pieces>
[[noreturn]] void misuse(const Pieces&... pieces) {
  Error error(ZT_ERROR_INVALID_INPUT, concat(pieces...));
  error.rule = "Usage";
  throw Error(std::move(error));
}

// Runs `body`, and fills in a field of its error, such as &Error::tensor, unless a deeper call has.
template <class Body>
decltype(auto) add_error_context(std::string Error::* field, std::string_view text,
                                 const Body& body) {
  try {
    return body();
  } catch (Error& error) {
    if ((error.*field).empty()) {
      error.*field = text;
    }
    throw;
  }
}

template <class Body>
decltype(auto) in_tensor(std::string_view name, const Body& body) {
  return add_error_context(&Error::tensor, name, body);
}

template <class... Pieces>
[[noreturn]] void fail_tensor(std::string_view name, zt_error_kind kind, const Pieces&... pieces) {
  Error error(kind, concat(pieces...));
  error.tensor = name;
  throw Error(std::move(error));
}

// "'a', 'b' and 'c'", with a count in place of those past the first `most`.
inline std::string quoted_list(const std::vector<std::string>& names, std::size_t most = 1000) {
  std::string text;
  for (std::size_t i = 0; i < names.size() && i <= most; ++i) {
    text += i == 0 ? "" : i + 1 == names.size() || i == most ? " and " : ", ";
    text += i == most ? concat(names.size() - most, " more") : "'" + names[i] + "'";
  }
  return text;
}

namespace detail {

// Throws an error that the host returned.
inline void check(zt_error* error) {
  if (error == nullptr) {
    return;
  }
  const std::unique_ptr<zt_error, void (*)(zt_error*)> owner(error, host().error->release);
  auto info = sized<zt_error_info>();
  host().error->view(error, &info);
  Error thrown(info.kind, std::string(view(info.cause)));
  thrown.rule = view(info.rule);
  thrown.path = view(info.path);
  thrown.tensor = view(info.tensor);
  thrown.option = view(info.option);
  thrown.value = view(info.value);
  thrown.offset = info.has_offset ? std::optional(info.offset) : std::nullopt;
  throw Error(std::move(thrown));
}

// Turns the exception being handled into an error for the host.
inline zt_error* current_error() noexcept {
  auto info = sized<zt_error_info>();
  info.kind = ZT_ERROR_PLUGIN;
  try {
    throw;
  } catch (const Error& error) {
    info.kind = error.kind;
    info.cause = str(error.cause);
    info.rule = str(error.rule);
    info.path = str(error.path);
    info.tensor = str(error.tensor);
    info.option = str(error.option);
    info.value = str(error.value);
    info.has_offset = error.offset.has_value();
    info.offset = error.offset.value_or(0);
  } catch (const std::bad_alloc&) {
    info.kind = ZT_ERROR_LIMIT_EXCEEDED;
    info.cause = str("out of memory");
  } catch (const std::exception& error) {
    info.cause = str(error.what());
  } catch (...) {
    info.cause = str("the plugin threw something that is no std::exception");
  }
  return host().error->make(&info);
}

// Runs the body of a callback, so that no exception reaches the host.
template <class Body>
zt_error* guard(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

}  // namespace detail
}  // namespace zt::sdk
