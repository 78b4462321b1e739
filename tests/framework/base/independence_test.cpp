// libzt knows .zt and no other format, runtime or front end.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/text.hpp"
#include "support/testing.hpp"

namespace zt::testing {
namespace {

// Outside a string or a comment, "--name" is a decrement.
bool names_a_flag(std::string_view line) {
  const std::size_t dashes = line.find("--", std::min(line.find('"'), line.find("//")));
  return dashes != std::string_view::npos && dashes + 2 < line.size() && line[dashes + 2] >= 'a' &&
         line[dashes + 2] <= 'z';
}

TEST_CASE("the library's sources name no flag, runtime or other format") {
  CHECK(names_a_flag(R"(fail("pass --force");)"));
  CHECK_FALSE(names_a_flag("--left;"));

  std::size_t lines = 0;
  std::string found;
  for (const auto& file : std::filesystem::recursive_directory_iterator(ZT_LIBRARY_DIR)) {
    std::ifstream text(file.path());
    for (std::string line; file.is_regular_file() && std::getline(text, line); ++lines) {
      const std::string lower = to_lower(line);
      const auto is_named = [&](const char* word) { return lower.find(word) != std::string::npos; };
      if (names_a_flag(line) ||
          std::ranges::any_of(std::array{" -i ", " -o ", "gguf", "ggml", "safetensors", "icechunk",
                                         "zarr", "pytorch", "npz", "onnx", "hdf5", "llama",
                                         "transformers", "mlx", "config.json"},
                              is_named)) {
        found.append(file.path().string()).append(": ").append(line).append("\n");
      }
    }
  }
  CHECK(lines > 10'000);
  CHECK(found == "");
}

}  // namespace
}  // namespace zt::testing
