// The arithmetic of a merge. An element's result does not depend on the rows computed with it.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace zt::lora {

// A matrix cut into panels of columns, so that a product reads it from front to back:
//
//   row 0, columns 0-15 | row 1, columns 0-15 | … | row 0, columns 16-31 | …
//
// The last panel is padded with zeros.
class PackedMatrix {
 public:
  static constexpr std::size_t panel_width = 16;

  PackedMatrix(std::size_t rows, std::size_t columns)
      : rows_(rows),
        columns_(columns),
        values_((columns + panel_width - 1) / panel_width * panel_width * rows) {}

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  std::size_t bytes() const { return values_.size() * sizeof(float); }

  // The panel that holds a column.
  const float* panel(std::size_t column) const { return &values_[panel_start(column)]; }
  float& at(std::size_t row, std::size_t column) {
    return values_[panel_start(column) + (row * panel_width) + (column % panel_width)];
  }

 private:
  std::size_t panel_start(std::size_t column) const {
    return column / panel_width * panel_width * rows_;
  }

  std::size_t rows_;
  std::size_t columns_;
  std::vector<float> values_;
};

// values += scaling × left · right. Both spans are row-major and have the same count of rows.
void add_product(std::span<const float> left, const PackedMatrix& right, float scaling,
                 std::span<float> values);

// Scales a row so that its Euclidean norm is `magnitude`. A row of zeros stays as it is.
void set_norm(std::span<float> row, float magnitude);

}  // namespace zt::lora
