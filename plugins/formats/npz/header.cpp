#include "npz/header.hpp"

#include <charconv>

namespace zt::npz {
namespace {

[[noreturn]] void fail_header(std::string_view what) {
  sdk::fail(ZT_ERROR_MALFORMED, "its .npy header ", what,
            ": the file is cut short or damaged, so download it again");
}

class Literal {
 public:
  explicit Literal(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    const bool found = rest_.starts_with(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) {
      fail_header(sdk::concat("lacks a '", token, "'"));
    }
  }

  // Calls `item` for each one between the brackets.
  template <class Item>
  void sequence(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) {
        expect(close);
        return;
      }
    }
  }

  std::string string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") {
      expect(quote);
    }
    std::size_t end = 0;
    while (end < rest_.size() && rest_[end] != quote[0]) {
      end += rest_[end] == '\\' ? 2 : 1;
    }
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  std::string descr() {
    const std::string_view start = rest_;
    if (!accept("[")) {
      return string();
    }
    for (std::size_t depth = 1; depth > 0;) {
      rest_.remove_prefix(std::min(rest_.find_first_of("[]'\""), rest_.size()));
      if (accept("[")) {
        ++depth;
      } else if (accept("]")) {
        --depth;
      } else {
        string();
      }
    }
    return std::string(start.substr(0, start.size() - rest_.size()).substr(start.find('[')));
  }

  bool boolean() {
    if (accept("True")) {
      return true;
    }
    expect("False");
    return false;
  }

  std::uint64_t dimension() {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) {
      fail_header("has a dimension that is no count");
    }
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long
    return value;
  }

 private:
  std::string_view rest_;
};

Header parse(const sdk::Job& job, std::string_view text) {
  Header header;
  Literal literal(text);
  std::vector<std::string> missing = {"descr", "fortran_order", "shape"};
  literal.sequence("{", "}", [&] {
    const std::string key = literal.string();
    literal.expect(":");
    if (std::erase(missing, key) == 0) {
      fail_header("has an unknown or repeated key");
    } else if (key == "descr") {
      header.descr = literal.descr();
    } else if (key == "fortran_order") {
      header.fortran_order = literal.boolean();
    } else {
      literal.sequence("(", ")", [&] {
        header.shape.push_back(literal.dimension());
        job.check_limit(ZT_LIMIT_RANK, header.shape.size(), "its rank");
      });
    }
  });
  if (!missing.empty()) {
    fail_header(sdk::concat("lacks '", missing.front(), "'"));
  }
  return header;
}

}  // namespace

std::optional<Header> read_header(const sdk::Job& job, const common::StoredBytes& bytes) {
  constexpr std::size_t length_at = npy_magic.size() + 2;
  // Most headers fit, so that one read will do.
  constexpr std::size_t usual_length = 128;
  const std::string start = bytes.text(0, usual_length);
  if (!start.starts_with(npy_magic)) {
    return std::nullopt;
  }
  if (start.size() < length_at + 4) {
    fail_header("ends early");
  }
  const unsigned version = static_cast<std::uint8_t>(start[npy_magic.size()]);
  if (version < 1 || version > 3) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "it has .npy version ", version, "; only 1 to 3 can be read");
  }
  const std::size_t text_at = length_at + (version == 1 ? 2 : 4);
  const std::uint64_t length = common::little_endian(start.substr(length_at, text_at - length_at));
  job.check_limit(ZT_LIMIT_STRING_BYTES, length, "its .npy header");
  if (text_at + length > bytes.length) {
    fail_header(sdk::concat("needs ", text_at + length, " bytes and has ", bytes.length));
  }
  Header header = parse(job, text_at + length <= start.size() ? start.substr(text_at, length)
                                                              : bytes.text(text_at, length));
  header.length = text_at + length;
  return header;
}

std::string serialize_header(std::string_view descr, const common::Extents& shape) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t text_at = npy_magic.size() + 4;
  std::string sizes;
  for (const std::uint64_t size : shape) {
    sizes += sdk::concat(sizes.empty() ? "" : ", ", size);
  }
  std::string text = sdk::concat("{'descr': '", descr, "', 'fortran_order': False, 'shape': (",
                                 sizes, shape.size() == 1 ? "," : "", "), }");
  text.append(alignment - 1 - ((text_at + text.size()) % alignment), ' ') += '\n';
  if (text.size() > UINT16_MAX) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "NumPy holds no array of rank ", shape.size());
  }
  return sdk::concat(npy_magic, common::to_little_endian(1, 2),
                     common::to_little_endian(text.size(), 2), text);
}

}  // namespace zt::npz
