// What most suites need: a scratch folder, bytes, small models and refusals.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <ostream>

#include "zt/source.hpp"

namespace zt {

std::ostream& operator<<(std::ostream& out, const Value& value);
std::ostream& operator<<(std::ostream& out, ErrorKind kind);

}  // namespace zt

namespace zt::testing {

// An empty folder that is removed with all in it.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string path(std::string_view name = {}) const;
  // Makes the parent folders too, and gives the path.
  std::string write(std::string_view name, std::string_view bytes) const;
  std::string read(std::string_view name) const;
  // Every file and folder in it, hidden ones too, sorted.
  std::vector<std::string> entries() const;

 private:
  std::string path_;
};

// The same bytes for the same arguments.
std::string noise(std::size_t count, std::uint64_t seed = 0);

template <class Element>
std::string bytes_of(const std::vector<Element>& elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element)};
}
// The decoded bytes.
std::string bytes_of(const Part& part);

// Parts and tensors that own their bytes.
PartInfo make_part(std::string name, DType dtype, std::string bytes, std::string type = {});
TensorInfo dense(std::string name, std::vector<std::uint64_t> shape, DType dtype, std::string bytes,
                 std::string type = {});

// The error that `body` throws. The test fails if there is none.
Error refusal(const std::function<void()>& body);
// Each as "OPTION VALUE", with commas between them.
std::string remedies_of(const Error& error);

// For CHECK(error.what() == mentions("word")).
inline doctest::Contains mentions(const std::string& words) {
  return doctest::Contains(words.c_str());
}

}  // namespace zt::testing

namespace doctest {

// doctest compares only C strings with Contains.
template <std::same_as<std::string> Text>
bool operator==(const Text& text, const Contains& words) {
  return words.checkWith(text.c_str());
}

}  // namespace doctest
