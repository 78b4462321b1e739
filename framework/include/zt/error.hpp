// The one exception type of the library.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "zt/export.hpp"

namespace zt {

enum class ErrorKind : std::uint8_t {
  Malformed = 1,  // the input breaks its format's rules
  Unsupported,    // valid, but beyond this library and its plugins
  NotFound,
  LimitExceeded,
  InvalidInput,  // the request is wrong for these files
  Io,
  Conflict,  // another writer came first
  Cancelled,
  Plugin,  // a fault in a plugin
};

ZT_API std::string_view to_string(ErrorKind kind);

class ZT_API Error : public std::exception {
 public:
  // `cause` says what is wrong and what to do about it, without the path or the tensor.
  Error(ErrorKind kind, std::string cause, std::string rule = {});

  // Copies that say where it happened. What is already known stays, so the innermost call wins.
  Error in_file(std::string_view path) const;
  Error in_tensor(std::string_view tensor) const;
  Error at_offset(std::uint64_t offset) const;

  ErrorKind kind() const;
  const std::string& cause() const;
  // The rule of the .zt specification that was broken, such as "BlobOverlap"; or "Usage" for a
  // request that is wrong whatever the files hold; or empty.
  const std::string& rule() const;
  const std::string& path() const;
  const std::string& tensor() const;
  std::optional<std::uint64_t> offset() const;

  // "PATH: tensor 'NAME': CAUSE". Names come from files: pass it through printable() to show it.
  const char* what() const noexcept override;

 private:
  struct Impl;
  explicit Error(Impl impl);
  std::shared_ptr<const Impl> impl_;
};

// Text that is safe on a terminal: control characters and bytes that are not UTF-8 are escaped.
ZT_API std::string printable(std::string_view text);

}  // namespace zt
