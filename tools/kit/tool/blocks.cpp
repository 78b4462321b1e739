#include "kit/tool/blocks.hpp"

#include <cmath>

#include "base/value_storage.hpp"
#include "bridge/marshal.hpp"
#include "kit/tool/fenced.hpp"
#include "kit/tool/report.hpp"

namespace zt::kit {
namespace {

// What a callback leaves untouched differs between two buffers that start as these.
constexpr std::byte zeros{0x00};
constexpr std::byte ones{0xff};

class Trial {
 public:
  Trial(const zt_layout& layout, const Value& description, std::size_t blocks)
      : layout_(layout),
        specs_(items_of(description["parts"])),
        blocks_(blocks),
        elements_(blocks * description["block_elements"].as_unsigned().value_or(0)) {}

  void run() const {
    const std::vector<void*> parts = quantize(zeros);
    if (layout_.quantize_blocks != nullptr) {
      const std::vector<void*> again = quantize(ones);
      for (std::size_t i = 0; i < parts.size(); ++i) {
        if (std::memcmp(parts[i], again[i], length_of(specs_[i])) != 0) {
          finding("quantize_blocks does not fill the part '{}'; is its block_bytes too large?",
                  text_of(specs_[i]["name"]));
        }
      }
    }
    if (layout_.dequantize_blocks != nullptr &&
        !std::ranges::equal(dequantize(parts, zeros), dequantize(parts, ones))) {
      finding("dequantize_blocks does not give every value; is block_elements too large?");
    }
  }

 private:
  std::size_t length_of(const Value& spec) const {
    return blocks_ * spec["block_bytes"].as_unsigned().value_or(0);
  }

  // The parts stay as `fill` if there is no code to quantize.
  std::vector<void*> quantize(std::byte fill) const {
    std::vector<void*> parts(specs_.size());
    std::ranges::transform(specs_, parts.begin(),
                           [&](const Value& spec) { return fenced(length_of(spec), fill).data(); });
    if (layout_.quantize_blocks != nullptr) {
      auto* values = reinterpret_cast<float*>(fenced(elements_ * sizeof(float), zeros).data());
      for (std::size_t i = 0; i < elements_; ++i) {
        values[i] = std::sin(static_cast<float>(i));
      }
      bridge::check(layout_.quantize_blocks(layout_.self, values, blocks_, parts.data()));
    }
    return parts;
  }

  ByteSpan dequantize(const std::vector<void*>& parts, std::byte fill) const {
    const MutableByteSpan values = fenced(elements_ * sizeof(float), fill);
    bridge::check(layout_.dequantize_blocks(layout_.self, parts.data(), blocks_,
                                            reinterpret_cast<float*>(values.data())));
    return values;
  }

  const zt_layout& layout_;
  std::vector<Value> specs_;
  std::size_t blocks_;
  std::size_t elements_;
};

}  // namespace

bool has_block_code(const zt_layout& layout, const Value& description) {
  return (layout.quantize_blocks != nullptr || layout.dequantize_blocks != nullptr) &&
         std::ranges::all_of(items_of(description["parts"]), [](const Value& part) {
           return part["block_bytes"].as_unsigned() > 0U;
         });
}

void check_block_sizes(const zt_layout& layout, const Value& description) {
  // Vector code takes blocks in groups, and its faults are in the last, short one.
  for (const std::size_t blocks : {1, 3, 17}) {
    Trial(layout, description, blocks).run();
  }
}

}  // namespace zt::kit
