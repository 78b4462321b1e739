// Encodes the structs of protocol.hpp. A number, bool or enum is 8 bytes. A string, vector or
// optional is a count and then its items. A struct is its `fields` in order.
#pragma once

#include <cstring>

#include "hdf5/protocol.hpp"
#include "zt/sdk/host.hpp"

namespace zt::hdf5 {

[[noreturn]] inline void fail_invalid_reply() {
  sdk::fail(ZT_ERROR_MALFORMED, "libhdf5 gave an invalid answer about it: the file is damaged");
}

template <class Value>
void encode(const Value& value, std::string& out) {
  if constexpr (std::is_scalar_v<Value>) {
    const auto number = static_cast<std::uint64_t>(value);
    out.append(reinterpret_cast<const char*>(&number), sizeof number);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    encode(value.size(), out);
    out += value;
  } else if constexpr (requires { value.has_value(); }) {
    encode(value.has_value(), out);
    if (value) {
      encode(*value, out);
    }
  } else if constexpr (requires { value.size(); }) {
    encode(value.size(), out);
    for (const auto& item : value) {
      encode(item, out);
    }
  } else {
    std::apply([&](const auto&... field) { (encode(field, out), ...); }, Value::fields(value));
  }
}

template <class Value>
std::string encode(const Value& value) {
  std::string out;
  encode(value, out);
  return out;
}

// Takes any bytes, and allocates in proportion to them. An enum may come out with no named value.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class Value>
  Value next() {
    Value value{};
    read(value);
    return value;
  }

 private:
  template <class Value>
  void read(Value& value) {
    if constexpr (std::is_scalar_v<Value>) {
      std::uint64_t number = 0;
      std::memcpy(&number, take(sizeof number).data(), sizeof number);
      value = static_cast<Value>(number);
    } else if constexpr (std::is_same_v<Value, std::string>) {
      value = take(next<std::uint64_t>());
    } else if constexpr (requires { value.has_value(); }) {
      if (next<bool>()) {
        read(value.emplace());
      }
    } else if constexpr (requires { value.size(); }) {
      for (auto count = next<std::uint64_t>(); count > 0; --count) {
        read(value.emplace_back());
      }
    } else {
      std::apply([this](auto&... field) { (this->read(field), ...); }, Value::fields(value));
    }
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) {
      fail_invalid_reply();
    }
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view rest_;
};

template <class Value>
Value decode(std::string_view bytes) {
  return Decoder(bytes).next<Value>();
}

}  // namespace zt::hdf5
