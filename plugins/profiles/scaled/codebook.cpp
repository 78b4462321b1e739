// ztconvert.codebook/1. Quantizing gives NF4, as bitsandbytes does.
#include <cstring>

#include "scaled/layouts.hpp"

namespace zt::scaled {
namespace {

using sdk::Value;

constexpr Packing packing{.bits = 4, .high_first = true};
constexpr std::size_t nf4_block = 64;

void check(const sdk::Tensor& tensor) {
  const bool nested = tensor.find("scales")->dtype == ZT_DTYPE_U8;
  const std::pair<const char*, bool> needs[] = {
      {"the part 'nested_codebook'", tensor.find("nested_codebook") != nullptr},
      {"the part 'nested_scales'", tensor.find("nested_scales") != nullptr},
      {"the attribute 'nested_size'", tensor.attributes.contains("nested_size")},
      {"the attribute 'nested_offset'", tensor.attributes.contains("nested_offset")}};
  for (const auto& [what, present] : needs) {
    if (present != nested) {
      sdk::fail(ZT_ERROR_MALFORMED, nested ? "scales in u8 need " : "only scales in u8 go with ",
                what);
    }
  }
  if (nested && tensor.attributes["nested_size"].as_unsigned() %
                        tensor.attributes["block_size"].as_unsigned() !=
                    0) {
    sdk::fail(ZT_ERROR_MALFORMED, "the attribute 'nested_size' must be a multiple of 'block_size'");
  }
}

std::vector<float> read_scales(const sdk::Tensor& tensor, std::uint64_t first, std::size_t count) {
  std::vector<float> scales = read_numbers(*tensor.find("scales"), first, count);
  if (const sdk::Part* nested = tensor.find("nested_scales")) {
    const Value& attributes = tensor.attributes;
    const std::uint64_t blocks =
        attributes["nested_size"].as_unsigned() / attributes["block_size"].as_unsigned();
    const auto offset = static_cast<float>(attributes["nested_offset"].as_double());
    const std::vector<float> table = read_numbers(*tensor.find("nested_codebook"), 0, 256);
    const std::vector<float> factors = read_numbers(
        *nested, first / blocks, sdk::ceil_div(first + count, blocks) - (first / blocks));
    for (std::size_t i = 0; i < count; ++i) {
      const float factor = factors[((first % blocks) + i) / blocks];
      scales[i] = (table[static_cast<std::size_t>(scales[i])] * factor) + offset;
    }
  }
  return scales;
}

void dequantize(const sdk::Tensor& tensor, std::uint64_t first, std::span<float> values) {
  const std::uint64_t end = first + values.size();
  auto stream = read_items<std::uint8_t>(*tensor.find("data"), first / 2,
                                         sdk::ceil_div(end, 2) - (first / 2));
  std::vector<std::uint8_t> codes(sdk::ceil_div(stream.size(), 4) * 8);
  stream.resize((codes.size() / 2) + 8);
  kernels().unpack(stream.data(), packing, codes);
  const std::vector<float> table = read_numbers(*tensor.find("codebook"), 0, 16);
  std::ranges::transform(std::span(codes).subspan(first % 2, values.size()), values.begin(),
                         [&](std::uint8_t code) { return table[code]; });

  const std::uint64_t size = tensor.attributes["block_size"].as_unsigned();
  const std::vector<float> scales =
      read_scales(tensor, first / size, sdk::ceil_div(end, size) - (first / size));
  const std::vector<float> zeros(scales.size());
  const std::size_t head = std::min<std::uint64_t>(size - (first % size), values.size());
  kernels().apply_scales(values.first(head), {size, scales.data(), zeros.data()});
  kernels().apply_scales(values.subspan(head), {size, scales.data() + 1, zeros.data()});
}

class Nf4Quantizer final : public sdk::Quantizer {
 public:
  explicit Nf4Quantizer(std::uint64_t count) : count_(count) {
    if (count % nf4_block != 0) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "its ", count, " elements are no whole number of blocks of ",
                nf4_block);
    }
    for (std::size_t i = 0; i < midpoints_.size(); ++i) {
      midpoints_[i] = (nf4_codebook[i] + nf4_codebook[i + 1]) / 2;
    }
  }

  Plan plan() const override {
    return {.tensor = {.attributes = Value::map({{"block_size", Value::integer(nf4_block)}}),
                       .parts = {make_part("data", "u8", count_ / 2),
                                 make_part("scales", "f32", count_ / nf4_block * sizeof(float)),
                                 make_part("codebook", "f32", sizeof(nf4_codebook))}},
            .slab = nf4_block,
            .slab_bytes = {nf4_block / 2, sizeof(float), 0}};
  }

  void summarize(std::size_t /*part*/, void* out) const override {
    std::memcpy(out, nf4_codebook.data(), sizeof(nf4_codebook));
  }

  void quantize(std::uint64_t /*first*/, std::span<const float> values,
                void* const* parts) const override {
    std::vector<float> factors = find_magnitudes(values, nf4_block);
    std::memcpy(parts[1], factors.data(), factors.size() * sizeof(float));
    std::ranges::for_each(factors, [](float& factor) { factor = 1 / std::max(factor, 1e-38F); });
    std::vector<std::uint8_t> codes(values.size());
    kernels().count_thresholds(values, nf4_block, factors.data(), midpoints_, codes.data());
    kernels().pack(codes, packing, static_cast<std::uint8_t*>(parts[0]));
  }

 private:
  std::uint64_t count_;
  std::array<float, nf4_codebook.size() - 1> midpoints_{};
};

std::unique_ptr<sdk::Quantizer> plan(const sdk::Tensor& tensor, const Value& /*options*/) {
  return std::make_unique<Nf4Quantizer>(sdk::element_count(tensor.shape).value_or(0));
}

}  // namespace

sdk::Layout codebook() {
  return {.id = codebook_layout, .check = check, .plan = plan, .dequantize = dequantize};
}

}  // namespace zt::scaled
