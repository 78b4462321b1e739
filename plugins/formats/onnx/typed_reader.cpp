#include "onnx/typed_reader.hpp"

#include <algorithm>
#include <cstring>

#include "zt/sdk/checked.hpp"

namespace zt::onnx {

bool TypedReader::find_run(Wire& wire, ReadPosition& position) const {
  while (position.run.empty()) {
    const std::optional<Field> field = wire.next(position.message);
    if (!field) {
      return false;
    }
    if (field->number == values_.field) {
      position.run = field->bytes;
    }
  }
  return true;
}

// The bytes of the next values, of which there is one at least and `most` at most.
std::string TypedReader::decode(Wire& wire, ReadPosition& position, std::uint64_t most) const {
  if (!find_run(wire, position)) {
    sdk::fail(ZT_ERROR_MALFORMED, "it has fewer values than its shape needs");
  }
  const std::uint64_t word = values_.word;
  std::string bytes;
  if (values_.varints) {
    std::vector<std::uint64_t> numbers(std::min(most, position.run.length()));
    const std::size_t count = wire.varints(position.run, numbers);
    // Each is stored whole, and the next overwrites what is too much.
    bytes.resize((count * word) + sizeof(std::uint64_t));
    for (std::size_t i = 0; i < count; ++i) {
      std::memcpy(bytes.data() + (i * word), &numbers[i], sizeof(std::uint64_t));
    }
    bytes.resize(count * word);
  } else {
    bytes.resize(std::min(most * word, position.run.length()));
    file_.read(position.run.begin, std::as_writable_bytes(std::span(bytes)));
    position.run.begin += bytes.size();
  }
  position.given += bytes.size();
  return bytes;
}

void TypedReader::read(std::uint64_t offset, sdk::MutableBytes out) const {
  constexpr std::uint64_t batch = 4096;
  const std::scoped_lock lock(mutex_);
  Wire wire(job_, file_);
  ReadPosition position = position_.given <= offset ? position_ : ReadPosition{values_.message};
  const std::uint64_t end = offset + out.size();
  while (position.given < end) {
    position_ = position;
    const std::uint64_t start = position.given;
    const std::string bytes =
        decode(wire, position, std::min(batch, sdk::ceil_div(end - start, values_.word)));
    if (const std::uint64_t from = std::max(start, offset); from < position.given) {
      std::memcpy(out.data() + (from - offset), bytes.data() + (from - start),
                  std::min(end, position.given) - from);
    }
  }
  if (position.given == values_.length && find_run(wire, position)) {
    sdk::fail(ZT_ERROR_MALFORMED, "it has more values than its shape holds");
  }
}

}  // namespace zt::onnx
