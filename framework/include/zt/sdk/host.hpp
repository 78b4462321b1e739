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
};

template <class... Pieces>
[[noreturn]] void fail(zt_error_kind kind, const Pieces&... pieces) {
  throw Error(kind, concat(pieces...));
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
