// Following a plan, a range at a time.
#include "compute/quantize.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/part.hpp"
#include "compute/computation.hpp"
#include "compute/float_kernels.hpp"

namespace zt {
namespace {

// The scales of any layout hold a block whose largest magnitude is between these. Other blocks are
// rare, and are decoded again to see what became of them.
constexpr float least_ordinary = 0x1p-10F;
constexpr float largest_ordinary = 0x1p14F;

// Some bytes of a part, with zeros around them.
class Excerpt final : public Reader {
 public:
  Excerpt(std::uint64_t start, ByteSpan bytes) : start_(start), bytes_(bytes) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    for (std::byte& byte : out) {
      byte = offset - start_ < bytes_.size() ? bytes_[offset - start_] : std::byte{0};
      ++offset;
    }
  }

 private:
  std::uint64_t start_;
  ByteSpan bytes_;
};

class Quantization final : public Computation {
 public:
  Quantization(const Context& context, const std::shared_ptr<const TensorInfo>& source,
               TensorInfo result, QuantizePlan plan)
      : Computation({{source, 0, elements_of(result)}}, elements_of(result), plan.slab,
                    plan.slab_bytes),
        context_(context),
        values_(open_values(context, *source)),
        result_(std::move(result)),
        plan_(std::move(plan)) {
    check_range(context, result_.name, result_.layout);
  }

  // For a part that belongs to the whole tensor.
  Scratch summarize(std::size_t part) const {
    scan();
    Scratch bytes(plan_.parts[part].length);
    plan_.summarize(part, bytes.bytes().data());
    return bytes;
  }

 private:
  void compute(std::uint64_t first, std::size_t count, void* const* parts) const override {
    quantize(first, read_and_count(first, count).floats(), parts);
  }
  void inspect(std::uint64_t first, std::size_t count) const override {
    read_and_count(first, count);
  }

  void quantize(std::uint64_t first, std::span<const float> values, void* const* parts) const {
    scan();
    const std::uint64_t row = result_.shape.empty() ? 1 : result_.shape.back();
    std::vector<float> importance(plan_.importance.empty() ? 0 : values.size());
    for (std::size_t at = 0, run = 0; at < importance.size(); at += run) {
      const std::uint64_t column = (first + at) % row;
      const std::uint64_t share = (first + at) / (count() / (plan_.importance.size() / row));
      run = std::min(row - column, values.size() - at);
      std::copy_n(&plan_.importance[(share * row) + column], run, &importance[at]);
    }
    plan_.quantize(first, values, importance.empty() ? nullptr : importance.data(), parts);
  }

  Scratch read_and_count(std::uint64_t first, std::size_t count) const {
    Scratch values(count * sizeof(float));
    values_->read(first, values.floats());
    count_losses(first, count, [&](std::size_t at, std::size_t size) {
      const std::span<const float> some = values.floats().subspan(at, size);
      const Magnitudes found = require_finite(first + at, some);
      const bool ordinary = found.largest == 0 ||
                            (found.largest >= least_ordinary && found.largest <= largest_ordinary);
      return ordinary || !decodes_excerpts()
                 ? RangeCounts{found.nonzero}
                 : count_range_loss(some, round_trip(first + at, some).floats());
    });
    return values;
  }

  // Data rules would read the whole tensor.
  bool decodes_excerpts() const {
    const Profile& layout =
        require_profile(vocabulary_of(context_), ProfileKind::Layout, result_.layout);
    return layout.with(&ProfileCode::layout, &zt_layout::check_data) == nullptr &&
           layout.with(&ProfileCode::layout, &zt_layout::dequantize_blocks,
                       &zt_layout::dequantize) != nullptr;
  }

  Scratch round_trip(std::uint64_t first, std::span<const float> values) const {
    TensorInfo stored = result_;
    std::vector<Scratch> bytes;
    std::vector<void*> parts;
    for (const std::uint64_t each : plan_.slab_bytes) {
      const std::size_t part = parts.size();
      bytes.push_back(each == 0 ? summarize(part) : Scratch(values.size() / plan_.slab * each));
      parts.push_back(bytes.back().bytes().data());
      stored.parts[part].reader =
          std::make_shared<Excerpt>(first / plan_.slab * each, bytes.back().bytes());
    }
    quantize(first, values, parts.data());
    Scratch decoded(values.size_bytes());
    open_values(context_, stored)->read(first, decoded.floats());
    return decoded;
  }

  void scan() const {
    scanning_.run([this] {
      const std::uint64_t step = ceil_div(batch_length, plan_.slab) * plan_.slab;
      for (std::uint64_t first = 0; plan_.scan && first < count(); first += step) {
        check_cancelled(context_);
        const Scratch values(std::min(step, count() - first) * sizeof(float));
        values_->read(first, values.floats());
        require_finite(first, values.floats());
        plan_.scan(values.floats());
      }
    });
  }

  Magnitudes require_finite(std::uint64_t first, std::span<const float> values) const {
    const Magnitudes found = float_kernels().magnitudes(values.data(), values.size(), 0);
    if (!std::isfinite(found.largest)) {
      const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
      fail_in_tensor(result_.name, ErrorKind::InvalidInput,
                     "element {} is {}, which cannot be quantized; mend the weights, or give the "
                     "tensor a float type",
                     first + (bad - values.begin()), std::isnan(*bad) ? "NaN" : "infinity");
    }
    return found;
  }

  Context context_;
  std::unique_ptr<ValueReader> values_;
  TensorInfo result_;  // without its bytes
  QuantizePlan plan_;
  Once scanning_;
};

class SummaryPart final : public Reader {
 public:
  SummaryPart(std::shared_ptr<const Quantization> shared, std::size_t part, std::uint64_t length)
      : shared_(std::move(shared)), part_(part), length_(length) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    std::ranges::copy(shared_->summarize(part_).bytes().subspan(offset, out.size()), out.begin());
  }
  std::uint64_t granule() const override { return length_; }

 private:
  std::shared_ptr<const Quantization> shared_;
  std::size_t part_;
  std::uint64_t length_;
};

void check_memory(const Limits& limits, const QuantizePlan& plan) {
  Checked bytes = checked_mul(plan.slab, sizeof(float));
  for (std::size_t i = 0; i < plan.parts.size(); ++i) {
    bytes = checked_add(bytes, plan.slab_bytes[i] != 0 ? plan.slab_bytes[i] : plan.parts[i].length);
  }
  check_limit(limits, Limit::DecodedBytes, bytes.value_or(UINT64_MAX), "one slab of the quantizer");
}

}  // namespace

TensorInfo quantized(const Context& context, const std::shared_ptr<const TensorInfo>& source,
                     std::string_view layout, QuantizePlan plan) {
  check_memory(context.limits, plan);
  const std::uint64_t row = source->shape.empty() ? 1 : source->shape.back();
  if (const std::size_t weights = plan.importance.size();
      weights != 0 && (row == 0 || weights % row != 0 || elements_of(*source) % weights != 0)) {
    fail(ErrorKind::InvalidInput, "{} importance weights do not fit its rows of {}", weights, row);
  }
  TensorInfo result{.name = source->name,
                    .shape = source->shape,
                    .layout = std::string(layout),
                    .attributes = plan.attributes,
                    .parts = plan.parts};
  vocabulary_of(context).check(result);
  const auto shared =
      std::make_shared<const Quantization>(context, source, result, std::move(plan));
  Computation::serve(shared, result);
  for (std::size_t i = 0; i < result.parts.size(); ++i) {
    if (!result.parts[i].reader) {
      result.parts[i].reader = std::make_shared<SummaryPart>(shared, i, result.parts[i].length);
    }
  }
  return result;
}

}  // namespace zt
