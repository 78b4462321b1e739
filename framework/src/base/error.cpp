#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "base/fail.hpp"

namespace zt {

const Remedy no_remedy;

struct Error::Impl {
  ErrorKind kind;
  std::string cause{};
  std::string rule{};
  std::string path{};
  std::string tensor{};
  std::optional<std::uint64_t> offset{};
  std::vector<Remedy> remedies{};
  std::string message{};
  std::size_t description_length = 0;
};

std::string_view to_string(ErrorKind kind) {
  static constexpr std::array<std::string_view, 9> names = {
      "Malformed", "Unsupported", "NotFound",  "LimitExceeded", "InvalidInput",
      "Io",        "Conflict",    "Cancelled", "Plugin"};
  return names.at(static_cast<std::size_t>(kind) - 1);
}

Error::Error(Impl impl) {
  // A NUL in a name would cut what() short.
  const auto whole = [](const std::string& text) {
    return text.find('\0') == std::string::npos ? text : printable(text);
  };
  impl.message = impl.path.empty() ? "" : whole(impl.path) + ": ";
  if (!impl.tensor.empty()) {
    impl.message += fmt::format("tensor '{}': ", whole(impl.tensor));
  }
  impl.message += whole(impl.cause);
  if (impl.offset) {
    impl.message += fmt::format(" (at byte {})", *impl.offset);
  }
  impl.description_length = impl.message.size();
  for (const Remedy& remedy : impl.remedies) {
    impl.message +=
        fmt::format("{} {}{}{}", &remedy == impl.remedies.data() ? "; set the option" : ", or",
                    remedy.option, remedy.value.empty() ? "" : " to ", whole(remedy.value));
  }
  impl_ = std::make_shared<const Impl>(std::move(impl));
}

Error::Error(ErrorKind kind, std::string cause, std::string rule)
    : Error(Impl{.kind = kind, .cause = std::move(cause), .rule = std::move(rule)}) {}

Error Error::in_file(std::string_view path) const {
  Impl copy = *impl_;
  copy.path = copy.path.empty() ? path : copy.path;
  return Error(std::move(copy));
}

Error Error::in_tensor(std::string_view tensor) const {
  Impl copy = *impl_;
  if (copy.tensor.empty() && copy.kind != ErrorKind::Cancelled) {
    copy.tensor = tensor;
  }
  return Error(std::move(copy));
}

Error Error::at_offset(std::uint64_t offset) const {
  Impl copy = *impl_;
  copy.offset = copy.offset.value_or(offset);
  return Error(std::move(copy));
}

Error Error::with_remedy(std::string option, std::string value) const {
  Impl copy = *impl_;
  const auto is_same = [&](const Remedy& it) { return it.option == option && it.value == value; };
  if (std::ranges::none_of(copy.remedies, is_same)) {
    copy.remedies.push_back({std::move(option), std::move(value)});
  }
  return Error(std::move(copy));
}

Error Error::with_cause(std::string cause) const {
  Impl copy = *impl_;
  copy.cause = std::move(cause);
  return Error(std::move(copy));
}

ErrorKind Error::kind() const { return impl_->kind; }
const std::string& Error::cause() const { return impl_->cause; }
const std::string& Error::rule() const { return impl_->rule; }
const std::string& Error::path() const { return impl_->path; }
const std::string& Error::tensor() const { return impl_->tensor; }
std::optional<std::uint64_t> Error::offset() const { return impl_->offset; }
const std::vector<Remedy>& Error::remedies() const { return impl_->remedies; }
const std::string& Error::option() const {
  return (remedies().empty() ? no_remedy : remedies()[0]).option;
}
const std::string& Error::value() const {
  return (remedies().empty() ? no_remedy : remedies()[0]).value;
}
std::string_view Error::description() const { return {what(), impl_->description_length}; }
const char* Error::what() const noexcept { return impl_->message.c_str(); }

void fail_system(int code, std::string_view action, std::string_view path) {
  const ErrorKind kind = code == ENOENT || code == ENOTDIR ? ErrorKind::NotFound : ErrorKind::Io;
  fail_in_file(path, kind, "cannot {}: {}", action, std::generic_category().message(code));
}

}  // namespace zt
