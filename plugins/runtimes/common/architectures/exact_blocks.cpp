#include "runtimes/common/architectures/exact_blocks.hpp"

#include <cmath>
#include <cstring>

#include "common/scaled/rows.hpp"

namespace zt::architectures {
namespace {

using scaled::Code;
using sdk::TensorHandle;

constexpr std::size_t block_elements = 32;

// What a block has before its codes.
enum class Header : std::uint8_t { Scale, ScaleAndBias, Exponent };

//   header, fifth bits of the 32 codes, 16 bytes with code j low and code j + 16 high
//   header, 32 signed bytes
struct BlockType {
  const char* layout;
  Header header;
  std::uint32_t bits;
  int least;  // of a code less its zero point
  std::uint64_t bytes;
};

constexpr BlockType block_types[] = {
    {"gguf.mxfp4/1", Header::Exponent, 4, 0, 17},    {"gguf.q4_0/1", Header::Scale, 4, -8, 18},
    {"gguf.q4_1/1", Header::ScaleAndBias, 4, 0, 20}, {"gguf.q5_0/1", Header::Scale, 5, -16, 22},
    {"gguf.q5_1/1", Header::ScaleAndBias, 5, 0, 24}, {"gguf.q8_0/1", Header::Scale, 8, -128, 34}};

// What a block type must have to hold a tensor.
struct Needs {
  Header header;
  int least;
  int most;
};

bool survives_f16(const sdk::Part* part) {
  bool survives = true;
  if (part != nullptr && part->dtype != ZT_DTYPE_F16) {
    scaled::for_all_numbers(*part, [&](const std::vector<float>& numbers) {
      survives = survives && std::ranges::all_of(numbers, [](float x) {
                   return sdk::f16.decode(sdk::f16.encode(x)) == x;
                 });
    });
  }
  return survives;
}

std::optional<Needs> needs_of(const sdk::Tensor& tensor) {
  if (tensor.layout != scaled::scaled_layout || tensor.find("groups") != nullptr ||
      tensor.find("multiplier") != nullptr || tensor.find("divisor") != nullptr) {
    return std::nullopt;
  }
  const scaled::Format format(tensor);
  if (format.columns % block_elements != 0 ||
      (format.groups() > 1 && format.blocks.columns % block_elements != 0)) {
    return std::nullopt;
  }
  if (scaled::is_mxfp4(tensor)) {
    return Needs{Header::Exponent, 0, 15};
  }
  if ((format.code != Code::Unsigned && format.code != Code::Signed) ||
      !survives_f16(tensor.find("scales")) || !survives_f16(tensor.find("biases"))) {
    return std::nullopt;
  }
  std::pair<float, float> zeros(format.blocks.zero_point, format.blocks.zero_point);
  if (const sdk::Part* stored = tensor.find("zeros")) {
    zeros = {UINT8_MAX, INT8_MIN};
    scaled::for_all_numbers(*stored, [&](const std::vector<float>& numbers) {
      zeros = {std::min(zeros.first, std::ranges::min(numbers)),
               std::max(zeros.second, std::ranges::max(numbers))};
    });
  }
  const int least = format.code == Code::Signed ? INT8_MIN : 0;
  return Needs{tensor.find("biases") != nullptr ? Header::ScaleAndBias : Header::Scale,
               least - static_cast<int>(zeros.second),
               least + (1 << format.blocks.bits) - 1 - static_cast<int>(zeros.first)};
}

bool holds(const BlockType& type, const Needs& needs) {
  return type.header == needs.header && type.least <= needs.least &&
         needs.most < type.least + (1 << type.bits);
}

template <class Item>
std::byte* append(std::byte* out, const Item& item) {
  std::memcpy(out, &item, sizeof(item));
  return out + sizeof(item);
}

// The scale and the bias of one of a piece's blocks, as the start of a ggml block.
std::array<std::uint16_t, 2> header_of(const BlockType& type, const scaled::RowPiece& piece,
                                       std::size_t group) {
  const float scale = piece.scales[group];
  if (type.header != Header::Exponent) {
    return {static_cast<std::uint16_t>(sdk::f16.encode(scale)),
            static_cast<std::uint16_t>(
                piece.biases != nullptr ? sdk::f16.encode(piece.biases[group]) : 0)};
  }
  if (std::isnan(scale)) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "a scale is NaN, which ggml's mxfp4 would take for a number");
  }
  return {static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(scale) >> 23), 0};
}

// Works on eight codes in a word. With `offset` added each is from 0 to 2^bits - 1, so none
// carries.
std::byte* append_codes(std::byte* out, const BlockType& type, const std::uint8_t* codes,
                        bool is_signed, int offset) {
  constexpr std::uint64_t ones = 0x0101010101010101;
  std::array<std::uint64_t, 4> words{};
  std::memcpy(words.data(), codes, block_elements);
  for (std::uint64_t& word : words) {
    word = (word ^ (is_signed ? 0x80 * ones : 0)) + (static_cast<std::uint64_t>(offset) * ones);
  }
  if (type.bits == 8) {
    std::ranges::for_each(words,
                          [&](std::uint64_t word) { out = append(out, word ^ (0x80 * ones)); });
    return out;
  }
  for (std::size_t i = 0; type.bits == 5 && i < words.size(); ++i) {
    out = append(out,
                 static_cast<std::uint8_t>((((words[i] >> 4) & ones) * 0x0102040810204080) >> 56));
  }
  for (std::size_t i = 0; i < 2; ++i) {
    out = append(out, (words[i] & (15 * ones)) | ((words[i + 2] & (15 * ones)) << 4));
  }
  return out;
}

std::byte* append_row(std::byte* out, const BlockType& type, const scaled::RowPiece& piece,
                      bool is_signed) {
  const std::size_t header_bytes = type.bytes - (block_elements * type.bits / 8);
  for (std::size_t at = 0, group = 0; at < piece.codes.size(); ++group) {
    const auto header = header_of(type, piece, group);
    const int offset =
        (is_signed ? INT8_MIN : 0) - static_cast<int>(piece.zeros[group]) - type.least;
    const std::size_t end = at + std::min<std::uint64_t>(piece.block, piece.codes.size() - at);
    for (; at < end; at += block_elements) {
      append(out, header);  // the codes replace what is too much
      out = append_codes(out + header_bytes, type, &piece.codes[at], is_signed, offset);
    }
  }
  return out;
}

TensorHandle repack(const sdk::Job& job, const TensorHandle& tensor, const BlockType& type) {
  const bool is_signed = scaled::Format(*tensor).code == Code::Signed;
  const auto parts = [=](std::uint64_t first, std::size_t count, void* const* out) {
    auto* next = static_cast<std::byte*>(out[0]);
    sdk::in_tensor(tensor->name, [&] {
      scaled::for_each_row(*tensor, first, count, [&](const scaled::RowPiece& piece) {
        next = append_row(next, type, piece, is_signed);
      });
    });
  };
  return sdk::compute(
      job, {.tensor = {.name = tensor->name,
                       .shape = tensor->shape,
                       .layout = type.layout,
                       .attributes = job.describe_profile(type.layout)["attributes"],
                       .parts = {{.length = tensor.elements() / block_elements * type.bytes}}},
            .inputs = {{tensor}},
            .slab = tensor.row_length(),
            .slab_bytes = {tensor.row_length() / block_elements * type.bytes},
            .parts = parts});
}

}  // namespace

std::vector<TensorHandle> exact_blocks(const sdk::Job& job, std::vector<TensorHandle> tensors) {
  std::vector<BlockType> candidates(std::begin(block_types), std::end(block_types));
  for (std::size_t i = 0; i < tensors.size() && !candidates.empty(); ++i) {
    const std::optional<Needs> needs = needs_of(*tensors[i]);
    std::erase_if(candidates,
                  [&](const BlockType& type) { return !needs || !holds(type, *needs); });
  }
  for (std::size_t i = 0; i < tensors.size() && !candidates.empty(); ++i) {
    tensors[i] = repack(job, tensors[i], candidates.front());
  }
  return tensors;
}

}  // namespace zt::architectures
