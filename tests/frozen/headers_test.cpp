// The plugin uses only some slots. This holds all the others in their places too.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/testing.hpp"

namespace zt::testing {
namespace {

// Without comments, preprocessor lines and white space.
std::string code_of(const std::filesystem::path& header) {
  std::ostringstream content;
  content << std::ifstream(header).rdbuf();
  const std::string text = content.str();
  std::string code;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.compare(at, 2, "/*") == 0) {
      at = text.find("*/", at) + 1;
    } else if (text[at] == '#') {
      at = text.find('\n', at);
    } else if (text[at] != ' ' && text[at] != '\n') {
      code += text[at];
    }
  }
  return code;
}

// Gives the count of headers.
int check_headers_of(const std::string& version) {
  const std::filesystem::path root = ZT_SOURCE_DIR;
  int headers = 0;
  for (const auto& old :
       std::filesystem::directory_iterator(root / "tests/frozen" / version / "include/zt/abi")) {
    const std::string today = code_of(root / "framework/include/zt/abi" / old.path().filename());
    std::istringstream then(code_of(old.path()));
    // A struct or an enum must still start as it did, and any other declaration must still be
    // there.
    std::string open;
    for (char c = 0; then.get(c);) {
      const bool inside = open.find('{') != std::string::npos;
      if (c == (inside ? '}' : ';')) {
        CHECK_MESSAGE(today.find(open) != std::string::npos, open);
        open.clear();
      } else {
        open += c;
      }
    }
    ++headers;
  }
  return headers;
}

TEST_CASE("the C interface has only grown since each release") {
  CHECK(check_headers_of("v1") == 10);
  CHECK(check_headers_of("v2") == 13);
}

}  // namespace
}  // namespace zt::testing
