// What all stores share, and stores in memory.
#include <cstring>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "store/folder.hpp"

namespace zt {
namespace {

class MemoryStore final : public Store {
 public:
  MemoryStore(ByteSpan bytes, std::string name, std::shared_ptr<const void> owner)
      : bytes_(bytes), name_(std::move(name)), owner_(std::move(owner)) {}

  const std::string& path() const override { return name_; }
  std::uint64_t size() const override { return bytes_.size(); }
  std::shared_ptr<const std::byte> map() const override { return {owner_, bytes_.data()}; }

 private:
  void read_range(std::uint64_t offset, MutableByteSpan out) const override {
    std::memcpy(out.data(), bytes_.data() + offset, out.size());
  }

  ByteSpan bytes_;
  std::string name_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<const Store> Store::from_memory(ByteSpan bytes, std::string name,
                                                std::shared_ptr<const void> owner) {
  return std::make_shared<MemoryStore>(bytes, std::move(name), std::move(owner));
}

void Store::read(std::uint64_t offset, MutableByteSpan out) const {
  if (!within(offset, out.size(), size())) {
    throw Error(ErrorKind::Malformed, describe_shortfall(size(), offset, out.size()))
        .in_file(path());
  }
  if (!out.empty()) {
    read_range(offset, out);
  }
}

std::string describe_shortfall(std::uint64_t size, std::uint64_t offset, std::uint64_t length) {
  const Checked end = checked_add(offset, length);
  return fmt::format(
      "the file has {} bytes but needs {}; it is cut short, as by an interrupted download, or "
      "damaged",
      size, end ? fmt::format("at least {}", *end) : "more than 2^64");
}

std::string read_range(const Store& file, std::uint64_t offset, std::uint64_t length) {
  std::string bytes(length, '\0');
  file.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string read_all(const Location& location) {
  return read_range(*location.store, location.offset, location.length);
}

Location locate_in_memory(std::string bytes, std::string name) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {Store::from_memory(as_bytes(*owner), std::move(name), owner), 0, owner->size()};
}

}  // namespace zt
