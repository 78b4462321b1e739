#include "gguf/byte_swap.hpp"

#include <algorithm>

#include "zt/sdk/checked.hpp"

namespace zt::gguf {
namespace {

// Where the numbers lie in each block. The rest of it is single bytes.
struct Numbers {
  std::size_t offset;
  std::size_t count;
  std::size_t width;
};

struct SwappedLayout {
  std::string_view layout;
  Numbers numbers;
};

// The block types that ggml's own converter swaps. For the others no big-endian form is agreed.
constexpr std::array<SwappedLayout, 6> swapped_layouts = {{{"gguf.q4_0/1", {0, 1, 2}},
                                                           {"gguf.q8_0/1", {0, 1, 2}},
                                                           {"gguf.q4_k/1", {0, 2, 2}},
                                                           {"gguf.q6_k/1", {208, 1, 2}},
                                                           {"gguf.mxfp4/1", {0, 0, 1}},
                                                           {"gguf.nvfp4/1", {0, 0, 1}}}};

class SwappedReader final : public sdk::Reader {
 public:
  SwappedReader(const sdk::Part& part, std::uint64_t block_bytes, Numbers numbers)
      : file_(part.file), start_(part.offset), block_bytes_(block_bytes), numbers_(numbers) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    while (!out.empty()) {
      const std::uint64_t skipped = offset % block_bytes_;
      std::size_t done = out.size() - (out.size() % block_bytes_);
      if (skipped == 0 && done != 0) {
        read_blocks(offset, out.first(done));
      } else {
        std::vector<std::byte> block(block_bytes_);
        read_blocks(offset - skipped, block);
        done = std::min<std::size_t>(out.size(), block_bytes_ - skipped);
        std::copy_n(block.data() + skipped, done, out.data());
      }
      offset += done;
      out = out.subspan(done);
    }
  }

 private:
  void read_blocks(std::uint64_t offset, sdk::MutableBytes out) const {
    file_.read(start_ + offset, out);
    const std::size_t length = numbers_.count * numbers_.width;
    if (length == block_bytes_) {
      swap_numbers(out, numbers_.width);
      return;
    }
    for (std::size_t block = 0; block < out.size(); block += block_bytes_) {
      swap_numbers(out.subspan(block + numbers_.offset, length), numbers_.width);
    }
  }

  sdk::File file_;
  std::uint64_t start_;
  std::uint64_t block_bytes_;
  Numbers numbers_;
};

template <std::size_t Width>
void swap_each(sdk::MutableBytes bytes) {
  for (std::size_t at = 0; at + Width <= bytes.size(); at += Width) {
    std::reverse(bytes.data() + at, bytes.data() + at + Width);
  }
}

}  // namespace

void swap_numbers(sdk::MutableBytes bytes, std::size_t width) {
  if (width == 2) {
    swap_each<2>(bytes);
  } else if (width == 4) {
    swap_each<4>(bytes);
  } else if (width == 8) {
    swap_each<8>(bytes);
  }
}

void serve_swapped(sdk::Tensor& tensor, std::uint64_t block_bytes) {
  sdk::Part& part = tensor.parts.at(0);
  const std::size_t width = sdk::dtypes.at(part.dtype).width;
  Numbers numbers{0, 1, width};
  if (tensor.layout == "dense") {
    block_bytes = width;
  } else {
    const auto* known = std::find_if(swapped_layouts.begin(), swapped_layouts.end(),
                                     [&](const auto& row) { return row.layout == tensor.layout; });
    if (known == swapped_layouts.end() ||
        !sdk::within(known->numbers.offset, known->numbers.count * known->numbers.width,
                     block_bytes)) {
      tensor.unreadable =
          sdk::concat("the file is big-endian, and the blocks of ", tensor.native_type, " (",
                      tensor.layout, ") cannot be swapped; get a little-endian copy");
      tensor.parts.clear();
      return;
    }
    numbers = known->numbers;
  }
  if (numbers.width > 1) {
    part.reader = std::make_shared<SwappedReader>(part, block_bytes, numbers);
    part.file = {};
    part.offset = 0;
  }
}

}  // namespace zt::gguf
