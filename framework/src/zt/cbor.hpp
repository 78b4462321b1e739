// The deterministic CBOR of a manifest (specification, section 3.1).
//
//   7 6 5   4 3 2 1 0
//   major   additional    0-23: the argument; 24-27: it follows in 1, 2, 4 or 8 big-endian bytes
#pragma once

#include "zt/limits.hpp"
#include "zt/value.hpp"

namespace zt {

// The root is at depth 0, and an item at this depth is legal.
constexpr unsigned max_cbor_depth = 32;

enum class CborMajor : std::uint8_t { Unsigned, Negative, Bytes, Text, Array, Map, Tag, Simple };

struct CborHead {
  CborMajor major = CborMajor::Unsigned;
  std::uint8_t width = 0;  // of an argument that follows the first byte
  std::uint64_t argument = 0;

  bool operator==(const CborHead&) const = default;
};

constexpr std::uint8_t cbor_first_wide = 24;
constexpr CborHead cbor_false{CborMajor::Simple, 0, 20};
constexpr CborHead cbor_true{CborMajor::Simple, 0, 21};
constexpr CborHead cbor_null{CborMajor::Simple, 0, 22};

// The only spellings allowed: the shortest argument, and the narrowest float that is exact.
CborHead shortest_head(CborMajor major, std::uint64_t argument);
CborHead float_head(double value);
// Of a simple head that is 2, 4 or 8 wide.
double float_of(const CborHead& head);

// Walks one item. The constructor checks all of it, so that a fault in the CBOR is found before
// any fault in what it says, and no later call can run out of bytes.
class CborReader {
 public:
  explicit CborReader(std::string_view bytes);

  std::size_t position() const { return at_; }
  CborMajor next_major() const;
  // A string's bytes, or the items of an array or a map, come next.
  CborHead head();
  // The next item is text or bytes.
  std::string_view string();
  void skip();
  // Numbers have no stated width. `depth` is the count of containers that are charged to the item.
  Value value(const Limits& limits, unsigned depth = 0);
  // Of a map that is only a frame for its items, whose depth starts at 0.
  Value attributes(const Limits& limits);

 private:
  std::string_view take(std::uint64_t count);
  void check_item(unsigned depth);
  void check_array(std::uint64_t count, unsigned depth);
  void check_map(std::uint64_t count, unsigned depth);
  Value array(std::uint64_t count, const Limits& limits, unsigned depth);
  std::optional<Value> texts(std::uint64_t count, const Limits& limits);
  std::optional<Value> integers(std::uint64_t count);
  Value map(std::uint64_t count, const Limits& limits, unsigned depth);
  std::string_view limited_string(const Limits& limits);

  std::string_view bytes_;
  std::size_t at_ = 0;
};

class CborWriter {
 public:
  void number(std::uint64_t value) { put(shortest_head(CborMajor::Unsigned, value)); }
  void begin_array(std::size_t count) { put(shortest_head(CborMajor::Array, count)); }
  // The caller writes the keys in their encoded order: shorter ones first, then bytewise.
  void begin_map(std::size_t count) { put(shortest_head(CborMajor::Map, count)); }
  // What is not UTF-8 becomes a byte string.
  void text(std::string_view text);
  // Sorts maps. Unsupported if the value, lying at `depth`, nests too deep.
  void value(const Value& value, unsigned depth = 0);

  std::string finish() && { return std::move(out_); }

 private:
  void put(const CborHead& head);
  void string(CborMajor major, std::string_view bytes);
  void array(const Value& array, unsigned depth);
  void map(const Value& map, unsigned depth);

  std::string out_;
};

}  // namespace zt
