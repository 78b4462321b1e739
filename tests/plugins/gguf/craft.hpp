// Builds GGUF files by the specification, with the faults and quirks of other writers.
#pragma once

#include <algorithm>

#include "support/workbench.hpp"

namespace zt::testing {

namespace value_type {
enum : std::uint32_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };
}
namespace ggml_type {
enum : std::uint32_t { F32 = 0, Q8_0 = 8, Q4_K = 12, Q6_K = 14, IQ2_XXS = 16, Q2_0 = 42 };
}

// Set the dialect's fields first, then add keys and tensors.
class Gguf {
 public:
  std::uint32_t version = 3;
  bool big_endian = false;
  std::size_t alignment = 32;
  bool padded = true;

  std::string number(std::uint64_t value, std::size_t width) const {
    std::string bytes(reinterpret_cast<const char*>(&value), width);
    if (big_endian) {
      std::reverse(bytes.begin(), bytes.end());
    }
    return bytes;
  }
  std::string count(std::uint64_t value) const { return number(value, version == 1 ? 4 : 8); }
  std::string string(const std::string& text) const { return count(text.size()) + text; }
  std::string array(std::uint32_t type, std::uint64_t items, const std::string& bytes) const {
    return number(type, 4) + count(items) + bytes;
  }

  Gguf& key(const std::string& name, std::uint32_t type, const std::string& value) {
    keys_ += string(name) + number(type, 4) + value;
    ++key_count_;
    return *this;
  }
  Gguf& text(const std::string& name, const std::string& value) {
    return key(name, value_type::String, string(value));
  }
  // In the order of llama-gguf-split.
  Gguf& split(std::uint64_t no, std::uint64_t parts, std::uint64_t tensors) {
    return key("split.no", value_type::U16, number(no, 2))
        .key("split.tensors.count", value_type::I32, number(tensors, 4))
        .key("split.count", value_type::U16, number(parts, 2));
  }

  // `shape` is outermost first.
  Gguf& tensor(const std::string& name, const std::vector<std::uint64_t>& shape, std::uint32_t type,
               const std::string& bytes, std::optional<std::uint64_t> offset = {}) {
    data_ = pad(data_);
    table_ += string(name) + number(shape.size(), 4);
    std::for_each(shape.rbegin(), shape.rend(), [&](std::uint64_t size) { table_ += count(size); });
    table_ += number(type, 4) + number(offset.value_or(data_.size()), 8);
    data_ += bytes;
    ++tensor_count_;
    return *this;
  }
  Gguf& floats(const std::string& name, std::uint64_t length) {
    return tensor(name, {length}, ggml_type::F32, noise(length * 4, name.back()));
  }

  std::string bytes() const {
    const std::string head =
        "GGUF" + number(version, 4) + count(tensor_count_) + count(key_count_) + keys_ + table_;
    return padded ? pad(head) + pad(data_) : (tensor_count_ == 0 ? head : pad(head) + data_);
  }

 private:
  std::string pad(const std::string& bytes) const {
    return bytes + std::string((alignment - (bytes.size() % alignment)) % alignment, '\0');
  }

  std::string keys_;
  std::string table_;
  std::string data_;
  std::uint64_t key_count_ = 0;
  std::uint64_t tensor_count_ = 0;
};

}  // namespace zt::testing
