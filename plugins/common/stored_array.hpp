// Turns an array, however a file lays it out, into a part: row-major and little-endian.
#pragma once

#include "common/chunk_grid.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::common {

// A row of a format's table of types.
struct ElementType {
  std::string_view name;  // the format's own
  zt_dtype dtype;
  std::string_view logical{};
  std::uint64_t logical_bits = 0;  // of an element, where that is not one `dtype`

  constexpr std::uint64_t word() const { return sdk::dtypes[dtype].width; }
  constexpr std::uint64_t bits() const { return logical_bits != 0 ? logical_bits : word() * 8; }
  constexpr std::uint64_t width() const { return bits() / 8; }
  sdk::Part part(std::uint64_t length) const {
    return {.dtype = dtype, .type = std::string(logical), .length = length};
  }
  bool describes(const sdk::Part& part) const {
    return part.dtype == dtype && part.type == logical;
  }
};

// Null if the table has no such row.
const ElementType* find_type(std::span<const ElementType> table, std::string_view name);

// Compressed or decoded bytes, which may be cheap to read only in order. Any thread may call.
class Stream {
 public:
  virtual ~Stream() = default;
  // A read that reaches the end checks the stream's checksum.
  virtual void read(std::uint64_t offset, sdk::MutableBytes out) const = 0;
  // Checks it now, unless that has been done.
  virtual void verify() const = 0;
};

// Of bytes that lie in a file as they are. Any thread may call.
class Checksum {
 public:
  virtual ~Checksum() = default;
  // Takes account of bytes that were read at this offset of the file.
  virtual void note(std::uint64_t offset, sdk::Bytes bytes) const = 0;
  // Reads whatever was not noted, and refuses a wrong sum.
  virtual void verify() const = 0;
};

// A run of bytes: in a file as they are, or else in a stream.
struct StoredBytes {
  sdk::File file{};
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  std::shared_ptr<const Stream> stream{};
  std::shared_ptr<const Checksum> checksum{};  // may cover more than the run

  void read(std::uint64_t at, sdk::MutableBytes out) const;
  std::string text(std::uint64_t at, std::uint64_t count) const;
  // Checks the checksum, if there is one.
  void verify() const;
  // All but the first `count`, or none if there are no more.
  StoredBytes after(std::uint64_t count) const;
  // The first `count`, or all if there are no more.
  StoredBytes first(std::uint64_t count) const;
};

// `file` is the one that they came from.
StoredBytes bytes_in_memory(sdk::File file, std::string bytes);
// The bytes of a part that has no encoding.
StoredBytes bytes_of_part(const sdk::Part& part);

// The number that up to eight bytes encode.
constexpr std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t at = bytes.size(); at-- > 0;) {
    number = (number << 8) | static_cast<std::uint8_t>(bytes[at]);
  }
  return number;
}

// The low `width` bytes of a number, the lowest first.
inline std::string to_little_endian(std::uint64_t number, std::size_t width) {
  return {reinterpret_cast<const char*>(&number), width};
}

struct StoredArray {
  StoredBytes bytes;  // from the first element on
  ElementType type;   // of whole bytes
  Extents shape;
  Extents strides{};  // in bytes; none means row-major
  bool big_endian = false;
};

// Located where the file has the very bytes, and otherwise served in bounded memory. Refuses an
// array that overflows or that reaches past its bytes. The read of its end verifies them.
sdk::Part array_part(StoredArray array);

// Fills a window from the array that starts at `bytes`, in few reads that go forward.
void gather(const StoredBytes& bytes, ExtentsView strides, std::uint64_t width,
            const Window& window);

// The size of an array in bytes. Refuses an overflow.
std::uint64_t array_length(ExtentsView shape, const ElementType& type);

}  // namespace zt::common
