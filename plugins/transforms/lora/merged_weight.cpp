#include "transforms/lora/merged_weight.hpp"

#include <algorithm>
#include <cmath>

#include "transforms/lora/kernels.hpp"

namespace zt::lora {
namespace {

// The size of a read that no caller's buffer bounds.
constexpr std::size_t batch_elements = 1 << 16;

std::vector<float> read_floats(const sdk::TensorHandle& tensor, std::uint64_t first,
                               std::size_t count) {
  std::vector<float> values(count);
  tensor.read_values(first, values);
  return values;
}

// The update is left · right: B · A, or Aᵀ · Bᵀ for a transposed weight. A row of the result needs
// one row of left, which is read with it, and all of right, which is loaded once and later freed.
class MergedWeight {
 public:
  MergedWeight(sdk::TensorHandle base, Update update, bool transposed,
               std::shared_ptr<RecentlyLoaded> recent)
      : base_(std::move(base)),
        update_(std::move(update)),
        transposed_(transposed),
        rank_(update_.a->shape[0]),
        rows_(base_->shape[0]),
        columns_(base_.elements() / rows_),
        recent_(std::move(recent)) {}

  std::size_t columns() const { return columns_; }

  void read(std::size_t first_row, std::span<float> values) {
    const std::shared_ptr<const Loaded> loaded = load();
    read_sum(loaded->right, first_row, values);
    if (update_.magnitude && transposed_) {
      scale_columns(loaded->column_factors, values);
    } else if (update_.magnitude) {
      set_row_norms(first_row, values);
    }
  }

 private:
  struct Loaded {
    PackedMatrix right;
    std::vector<float> column_factors{};  // for DoRA on a transposed weight
  };

  std::shared_ptr<const Loaded> load() {
    const std::scoped_lock lock(mutex_);
    if (auto held = loaded_.lock()) {
      return held;
    }
    const auto loaded = std::make_shared<Loaded>(Loaded{.right = read_right()});
    if (update_.magnitude && transposed_) {
      loaded->column_factors = compute_column_factors(loaded->right);
    }
    recent_->add(loaded, loaded->right.bytes() + (loaded->column_factors.size() * sizeof(float)));
    loaded_ = loaded;
    return loaded;
  }

  PackedMatrix read_right() const {
    const sdk::TensorHandle& tensor = transposed_ ? update_.b : update_.a;
    const std::size_t length = transposed_ ? rank_ : columns_;
    const std::size_t lines = transposed_ ? columns_ : rank_;
    const std::size_t batch = sdk::ceil_div(batch_elements, length);
    PackedMatrix right(rank_, columns_);
    for (std::size_t first = 0; first < lines; first += batch) {
      const std::size_t end = std::min(lines, first + batch);
      const auto values = read_floats(tensor, first * length, (end - first) * length);
      for (std::size_t line = first; line < end; ++line) {
        for (std::size_t at = 0; at < length; ++at) {
          (transposed_ ? right.at(at, line) : right.at(line, at)) =
              values[((line - first) * length) + at];
        }
      }
    }
    return right;
  }

  std::vector<float> read_left(std::size_t first_row, std::size_t rows) const {
    if (!transposed_) {
      return read_floats(update_.b, first_row * rank_, rows * rank_);
    }
    std::vector<float> left(rows * rank_);
    std::vector<float> column(rows);
    for (std::size_t k = 0; k < rank_; ++k) {
      update_.a.read_values((k * rows_) + first_row, column);
      for (std::size_t row = 0; row < rows; ++row) {
        left[(row * rank_) + k] = column[row];
      }
    }
    return left;
  }

  void read_sum(const PackedMatrix& right, std::size_t first_row, std::span<float> values) const {
    base_.read_values(first_row * columns_, values);
    add_product(read_left(first_row, values.size() / columns_), right, update_.scaling, values);
  }

  void set_row_norms(std::size_t first_row, std::span<float> values) const {
    const auto magnitudes = read_floats(update_.magnitude, first_row, values.size() / columns_);
    for (std::size_t row = 0; row < magnitudes.size(); ++row) {
      set_norm(values.subspan(row * columns_, columns_), magnitudes[row]);
    }
  }

  // A column's norm takes a pass over the whole weight, always from its first row to its last.
  std::vector<float> compute_column_factors(const PackedMatrix& right) const {
    const std::size_t batch = sdk::ceil_div(batch_elements, columns_);
    std::vector<double> squares(columns_);
    std::vector<float> values;
    for (std::size_t first = 0; first < rows_; first += batch) {
      values.resize(std::min(batch, rows_ - first) * columns_);
      read_sum(right, first, values);
      for (std::size_t start = 0; start < values.size(); start += columns_) {
        for (std::size_t column = 0; column < columns_; ++column) {
          const double value = values[start + column];
          squares[column] += value * value;
        }
      }
    }
    std::vector<float> factors = read_floats(update_.magnitude, 0, columns_);
    for (std::size_t column = 0; column < columns_; ++column) {
      factors[column] /= squares[column] == 0 ? 1 : static_cast<float>(std::sqrt(squares[column]));
    }
    return factors;
  }

  static void scale_columns(std::span<const float> factors, std::span<float> values) {
    for (std::size_t start = 0; start < values.size(); start += factors.size()) {
      for (std::size_t column = 0; column < factors.size(); ++column) {
        values[start + column] *= factors[column];
      }
    }
  }

  const sdk::TensorHandle base_;
  const Update update_;
  const bool transposed_;
  const std::size_t rank_;
  const std::size_t rows_;
  const std::size_t columns_;
  const std::shared_ptr<RecentlyLoaded> recent_;

  std::mutex mutex_;  // guards `loaded_`, and lets one thread load while the others wait
  std::weak_ptr<const Loaded> loaded_;
};

}  // namespace

sdk::TensorHandle merged_weight(const sdk::Job& job, const sdk::TensorHandle& base,
                                const Update& update, bool transposed,
                                std::shared_ptr<RecentlyLoaded> recent) {
  const sdk::TensorHandle& right = transposed ? update.b : update.a;
  job.check_limit(ZT_LIMIT_DECODED_BYTES,
                  sdk::checked_mul(right.elements(), sizeof(float)).value_or(UINT64_MAX),
                  sdk::concat("the adapter's '", right->name, "'"));
  std::vector<sdk::Span> inputs = {{base}, {update.a}, {update.b}};
  if (update.magnitude) {
    inputs.push_back({update.magnitude});
  }
  const auto weight = std::make_shared<MergedWeight>(base, update, transposed, std::move(recent));
  return sdk::compute(job, {.tensor = *base,
                            .inputs = std::move(inputs),
                            .slab = weight->columns(),
                            .values = [weight](std::uint64_t first, std::span<float> values) {
                              weight->read(first / weight->columns(), values);
                            }});
}

}  // namespace zt::lora
