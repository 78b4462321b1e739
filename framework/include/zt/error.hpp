// The one exception type of the library.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

// An option that would lift a refusal. It has the name of a field of this library's options or of a
// flag of the command, with '_', and each front end spells it in its own way.
struct Remedy {
  std::string option{};  // "force", "allow_loss", "input_options"
  std::string value{};   // empty for a switch; in capitals where the user must choose
};

class ZT_API Error : public std::exception {
 public:
  // `cause` says what is wrong and what to do about it, without the path or the tensor.
  Error(ErrorKind kind, std::string cause, std::string rule = {});

  // Copies that say where it happened. What is already known stays, so the innermost call wins.
  Error in_file(std::string_view path) const;
  Error in_tensor(std::string_view tensor) const;
  Error at_offset(std::uint64_t offset) const;
  // Copies with one more remedy, and with another cause.
  Error with_remedy(std::string option, std::string value = {}) const;
  Error with_cause(std::string cause) const;

  ErrorKind kind() const;
  const std::string& cause() const;
  // The rule of the .zt specification that was broken, such as "BlobOverlap"; or "Usage" for a
  // request that is wrong whatever the files hold; or empty.
  const std::string& rule() const;
  const std::string& path() const;
  const std::string& tensor() const;
  std::optional<std::uint64_t> offset() const;

  // The likeliest first. option() and value() are that one's, or empty.
  const std::vector<Remedy>& remedies() const;
  const std::string& option() const;
  const std::string& value() const;

  // "PATH: tensor 'NAME': CAUSE".
  std::string_view description() const;
  // That and the remedies. Names come from files: pass it through printable() to show it.
  const char* what() const noexcept override;

 private:
  struct Impl;
  explicit Error(Impl impl);
  std::shared_ptr<const Impl> impl_;
};

// Text that is safe on a terminal: control characters and bytes that are not UTF-8 are escaped.
ZT_API std::string printable(std::string_view text);

}  // namespace zt
