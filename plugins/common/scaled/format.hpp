// The two layouts that `lift` gives. Their descriptors in vocab-registry/layouts define them.
#pragma once

#include <array>

#include "common/scaled/kernels.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::scaled {

using Shape = std::vector<std::uint64_t>;

inline constexpr const char* scaled_layout = "ztconvert.scaled/1";
inline constexpr const char* codebook_layout = "ztconvert.codebook/1";

inline bool is_lifted(const sdk::Tensor& tensor) {
  return tensor.layout == scaled_layout || tensor.layout == codebook_layout;
}

// QLoRA's NormalFloat.
inline constexpr std::array<float, 16> nf4_codebook = {
    -1.0F,         -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F,
    -0.091050036F, 0.0F,        0.0795803F,   0.1609302F,  0.2461123F,   0.33791524F,
    0.44070983F,   0.562617F,   0.72295684F,  1.0F};

// Its logical type, or else its dtype.
std::string_view type_of(const sdk::Part& part);
// A part of that logical type, which is one in u8, or of that dtype.
sdk::Part make_part(std::string name, std::string_view type, std::uint64_t length = 0);
// f32, f16 or bf16.
bool is_float_type(std::string_view type);

// Any range of a part in a float type, f8_e4m3fn, f8_e8m0, u8 or i8.
std::vector<float> read_numbers(const sdk::Part& part, std::uint64_t first, std::size_t count);

template <class Item>
std::vector<Item> read_items(const sdk::Part& part, std::uint64_t first, std::size_t count) {
  std::vector<Item> items(count);
  if (count != 0) {
    part.reader->read(first * sizeof(Item), std::as_writable_bytes(std::span(items)));
  }
  return items;
}

// Calls visit(numbers) on all of a part's, in bounded memory.
template <class Visit>
void for_all_numbers(const sdk::Part& part, const Visit& visit) {
  constexpr std::uint64_t batch = 1U << 16;
  const std::uint64_t count = part.length / sdk::dtypes.at(part.dtype).width;
  for (std::uint64_t first = 0; first < count; first += batch) {
    visit(read_numbers(part, first, std::min(batch, count - first)));
  }
}

// Refuses an index of a part in i32 that is not below `groups`. Gives whether the indices are
// only column / `size`.
bool check_group_indices(const sdk::Part& part, std::uint64_t groups, std::uint64_t size);

// The attributes of ztconvert.scaled/1.
struct Blocks {
  std::uint32_t bits = 8;
  std::uint64_t rows = 1;
  std::uint64_t columns = 1;
  std::uint64_t zero_point = 0;

  sdk::Value attributes() const;
};

// What a valid tensor of that layout says of itself.
struct Format {
  explicit Format(const sdk::Tensor& tensor);

  // The blocks along a row.
  std::uint64_t groups() const { return sdk::ceil_div(columns, blocks.columns); }
  // Which row of scales serves a row, with both counted through all matrices.
  std::uint64_t band_of(std::uint64_t row) const {
    return (row / rows * sdk::ceil_div(rows, blocks.rows)) + (row % rows / blocks.rows);
  }
  std::uint64_t row_bytes() const {
    return sdk::ceil_div(columns * blocks.bits, 8 * word_bytes) * word_bytes;
  }

  Code code;
  Blocks blocks;
  std::uint64_t rows;  // of one matrix
  std::uint64_t columns;
  std::uint64_t word_bytes;
};

// The shape of the scales of a tensor of this shape.
Shape scales_shape(Shape shape, const Blocks& blocks);
// Whether it has these parts and no other.
bool has_only(const sdk::Tensor& tensor, std::initializer_list<std::string_view> parts);
// E2M1 codes and E8M0 scales, and nothing else.
bool is_mxfp4(const sdk::Tensor& tensor);

}  // namespace zt::scaled
