#include "support/testing.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include "base/text.hpp"
#include "store/folder.hpp"

namespace zt {

std::ostream& operator<<(std::ostream& out, const Value& value) {
  return out << to_string(value.kind()) << ' ' << to_json(value);
}

std::ostream& operator<<(std::ostream& out, ErrorKind kind) { return out << to_string(kind); }

}  // namespace zt

namespace zt::testing {

namespace fs = std::filesystem;

Scratch::Scratch() : path_(fs::temp_directory_path() / "zt-test-XXXXXX") {
  REQUIRE(mkdtemp(path_.data()) != nullptr);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::path(std::string_view name) const { return path_ + "/" + std::string(name); }

std::string Scratch::write(std::string_view name, std::string_view bytes) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  std::ofstream(path(name), std::ios::binary) << bytes;
  return path(name);
}

std::string Scratch::read(std::string_view name) const {
  std::string bytes(fs::file_size(path(name)), '\0');
  std::ifstream(path(name), std::ios::binary)
      .read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  return bytes;
}

std::vector<std::string> Scratch::entries() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(path_)) {
    names.push_back(entry.path().lexically_relative(path_));
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::string noise(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> words((count / 8) + 1);
  std::generate(words.begin(), words.end(), random);
  return bytes_of(words).substr(0, count);
}

std::string bytes_of(const Part& part) { return std::string(as_text(part.bytes().span)); }

PartInfo make_part(std::string name, DType dtype, std::string bytes, std::string type) {
  const std::uint64_t length = bytes.size();
  return {.name = std::move(name),
          .dtype = dtype,
          .type = std::move(type),
          .length = length,
          .location = locate_in_memory(std::move(bytes), "(memory)")};
}

TensorInfo dense(std::string name, std::vector<std::uint64_t> shape, DType dtype, std::string bytes,
                 std::string type) {
  return {.name = std::move(name),
          .shape = std::move(shape),
          .parts = {make_part("data", dtype, std::move(bytes), std::move(type))}};
}

std::string remedies_of(const Error& error) {
  std::string all;
  for (const auto& [option, value] : error.remedies()) {
    all.append(all.empty() ? "" : ", ")
        .append(option)
        .append(value.empty() ? "" : " ")
        .append(value);
  }
  return all;
}

Error refusal(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return error;
  }
  FAIL("the call was not refused");
  return {ErrorKind::Plugin, "unreachable"};
}

}  // namespace zt::testing
