// Says where an error happened, when the host cannot know: which of several files, which tensor.
#pragma once

#include "zt/sdk/file.hpp"

namespace zt::common {

// Runs `body`, and fills in one field of its error unless a deeper call has.
template <class Body>
auto blaming(std::string sdk::Error::* field, std::string_view culprit, const Body& body) {
  try {
    return body();
  } catch (sdk::Error& error) {
    if ((error.*field).empty()) {
      error.*field = culprit;
    }
    throw;
  }
}

template <class Body>
auto in_file(const sdk::File& file, const Body& body) {
  return blaming(&sdk::Error::path, file.path(), body);
}

template <class Body>
auto in_tensor(std::string_view name, const Body& body) {
  return blaming(&sdk::Error::tensor, name, body);
}

template <class... Pieces>
[[noreturn]] void fail_tensor(std::string_view name, zt_error_kind kind, const Pieces&... pieces) {
  sdk::Error error(kind, sdk::concat(pieces...));
  error.tensor = name;
  throw sdk::Error(std::move(error));
}

// Refuses an option's value.
template <class... Pieces>
[[noreturn]] void misuse(const Pieces&... pieces) {
  sdk::Error error(ZT_ERROR_INVALID_INPUT, sdk::concat(pieces...));
  error.rule = "Usage";
  throw sdk::Error(std::move(error));
}

// "'a', 'b' and 'c'", with a count in place of those past the first `most`.
inline std::string quoted_list(const std::vector<std::string>& names, std::size_t most = 1000) {
  std::string text;
  for (std::size_t i = 0; i < names.size() && i <= most; ++i) {
    text += i == 0 ? "" : i + 1 == names.size() || i == most ? " and " : ", ";
    text += i == most ? sdk::concat(names.size() - most, " more") : "'" + names[i] + "'";
  }
  return text;
}

}  // namespace zt::common
