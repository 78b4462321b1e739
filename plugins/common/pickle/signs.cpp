#include "common/pickle/signs.hpp"

namespace zt::pickle {
namespace {

class SignFlipper final : public sdk::Reader {
 public:
  // `mask` has a byte for each of an element's.
  SignFlipper(sdk::Part stored, std::vector<std::byte> mask)
      : stored_(std::move(stored)),
        bytes_(common::bytes_of_part(stored_)),
        mask_(std::move(mask)) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    bytes_.read(offset, out);
    const std::uint64_t last = mask_.size() - 1;  // widths are powers of two
    for (std::size_t i = 0; i < out.size(); ++i) {
      out[i] ^= mask_[(offset + i) & last];
    }
  }
  std::uint64_t granule() const override { return stored_.reader ? stored_.reader->granule() : 0; }
  bool sequential() const override { return stored_.reader && stored_.reader->sequential(); }

 private:
  sdk::Part stored_;
  common::StoredBytes bytes_;
  std::vector<std::byte> mask_;
};

}  // namespace

bool apply_signs(const Node& notes, const common::ElementType& type, sdk::Part& part) {
  constexpr std::byte sign{0x80};
  if (notes.kind != Kind::Dict || notes.items.size() > 4 || type.dtype < ZT_DTYPE_F16) {
    return false;
  }
  const bool is_complex = type.width() != type.word();
  std::vector<std::byte> mask(type.width());
  for (std::size_t i = 0; i < notes.items.size(); i += 2) {
    const std::string_view note = notes.items[i]->text;
    if ((note != "neg" && note != "conj") || notes.items[i + 1]->bits != 1) {
      return false;
    }
    if (note == "neg") {
      mask[type.word() - 1] ^= sign;
    }
    if (is_complex) {
      mask.back() ^= sign;
    }
  }
  sdk::Part flipped = type.part(part.length);
  flipped.reader = std::make_shared<SignFlipper>(std::move(part), std::move(mask));
  part = std::move(flipped);
  return true;
}

}  // namespace zt::pickle
