// Following a plan, a range at a time.
#include "compute/quantize.hpp"

#include <algorithm>
#include <cmath>

#include "base/checked.hpp"
#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "compute/computed_part.hpp"
#include "compute/float_kernels.hpp"
#include "compute/range_check.hpp"
#include "compute/scratch.hpp"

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

// What the parts of one quantized tensor share.
class Quantization {
 public:
  Quantization(const Context& context, OwnedValues source, TensorInfo result, QuantizePlan plan)
      : context_(context),
        source_(std::move(source)),
        result_(std::move(result)),
        plan_(std::move(plan)) {}

  const OwnedValues& source() const { return source_; }
  const QuantizePlan& plan() const { return plan_; }
  std::uint64_t count() const { return element_count(result_.shape).value_or(0); }
  // The slabs of one block of the range check.
  std::uint64_t slabs_per_block() const { return ceil_div(RangeCheck::least_block, plan_.slab); }

  Scratch read(std::uint64_t first, std::size_t count) const {
    check_cancelled(context_);
    Scratch values(count * sizeof(float));
    source_.reader->read(first, values.floats());
    return values;
  }

  // Fills `out` with whole slabs of one part, and gives the other parts' bytes. A reader of one
  // part drops those: keeping them for their own readers would take memory without bound.
  std::vector<Scratch> quantize(std::uint64_t first, std::span<const float> values,
                                std::size_t part = SIZE_MAX, std::byte* out = nullptr) const {
    scan();
    std::vector<Scratch> others;
    std::vector<void*> parts;
    parts.reserve(plan_.parts.size());
    for (const std::uint64_t bytes : plan_.slab_bytes) {
      parts.push_back(parts.size() == part
                          ? out
                          : others.emplace_back(values.size() / plan_.slab * bytes).bytes().data());
    }
    plan_.quantize(first, values, parts.data());
    return others;
  }

  Magnitudes require_finite(std::uint64_t first, std::span<const float> values) const {
    const Magnitudes found = float_kernels().magnitudes(values.data(), values.size(), 0);
    if (!std::isfinite(found.largest)) {
      const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
      throw Error(
          ErrorKind::InvalidInput,
          fmt::format("element {} is {}, which cannot be quantized; mend the weights, or "
                      "leave the tensor out of --quantize",
                      first + (bad - values.begin()), std::isnan(*bad) ? "NaN" : "infinity"))
          .in_tensor(result_.name);
    }
    return found;
  }

  // Refuses values that are not finite.
  RangeCounts count_losses(std::uint64_t first, std::span<const float> values) const {
    const Magnitudes found = require_finite(first, values);
    if (found.largest == 0 ||
        (found.largest >= least_ordinary && found.largest <= largest_ordinary) ||
        !decodes_excerpts()) {
      return {found.nonzero};
    }
    std::vector<Scratch> bytes = quantize(first, values);
    TensorInfo stored = result_;
    for (std::size_t i = 0; i < stored.parts.size(); ++i) {
      const bool whole = plan_.slab_bytes[i] == 0;
      if (whole) {
        summarize(i, bytes.emplace_back(stored.parts[i].length).bytes());
      }
      stored.parts[i].reader = std::make_shared<Excerpt>(first / plan_.slab * plan_.slab_bytes[i],
                                                         (whole ? bytes.back() : bytes[i]).bytes());
    }
    const Scratch decoded(values.size_bytes());
    open_values(context_, stored)->read(first, decoded.floats());
    return count_range_loss(values, decoded.floats());
  }

  void summarize(std::size_t part, MutableByteSpan out) const {
    scan();
    plan_.summarize(part, out.data());
  }

 private:
  // Data rules would read the whole tensor.
  bool decodes_excerpts() const {
    const Profile& layout =
        require_profile(vocabulary_of(context_), ProfileKind::Layout, result_.layout);
    return layout.with(&ProfileCode::layout, &zt_layout::check_data) == nullptr &&
           layout.with(&ProfileCode::layout, &zt_layout::dequantize_blocks,
                       &zt_layout::dequantize) != nullptr;
  }

  void scan() const {
    if (!plan_.scan) {
      return;
    }
    scanning_.run([this] {
      const std::uint64_t step = ceil_div(source_.reader->batch(), plan_.slab) * plan_.slab;
      for (std::uint64_t first = 0; first < count(); first += step) {
        const Scratch values = read(first, std::min(step, count() - first));
        require_finite(first, values.floats());
        plan_.scan(values.floats());
      }
    });
  }

  Context context_;
  OwnedValues source_;
  TensorInfo result_;  // without its bytes
  QuantizePlan plan_;
  Once scanning_;
};

class SlabPart : public ComputedPart {
 public:
  SlabPart(const std::shared_ptr<const Quantization>& shared, std::size_t part)
      : ComputedPart(shared->source(), shared->slabs_per_block() * shared->plan().slab,
                     shared->slabs_per_block() * shared->plan().slab_bytes[part],
                     shared->plan().parts[part].length),
        shared_(shared),
        part_(part) {}

 protected:
  const Quantization& shared() const { return *shared_; }

 private:
  void compute(std::uint64_t first, MutableByteSpan out) const final {
    const QuantizePlan& plan = shared_->plan();
    const Scratch values = shared_->read(first, out.size() / plan.slab_bytes[part_] * plan.slab);
    check(first, values.floats());
    shared_->quantize(first, values.floats(), part_, out.data());
  }

  virtual void check(std::uint64_t first, std::span<const float> values) const {
    shared_->require_finite(first, values);
  }

  std::shared_ptr<const Quantization> shared_;
  std::size_t part_;
};

// One part of a tensor counts the losses of all.
class CheckedSlabPart final : public SlabPart, public RangeCheck {
 public:
  CheckedSlabPart(const Context& context, const TensorInfo& result,
                  const std::shared_ptr<const Quantization>& shared, std::size_t part)
      : SlabPart(shared, part),
        RangeCheck(context, result.name, result.layout,
                   ceil_div(shared->count(), shared->slabs_per_block() * shared->plan().slab)),
        block_(shared->slabs_per_block() * shared->plan().slab) {}

 private:
  void check(std::uint64_t first, std::span<const float> numbers) const override {
    for (std::size_t at = 0; at < numbers.size(); at += block_) {
      const auto some = numbers.subspan(at, std::min<std::size_t>(block_, numbers.size() - at));
      count((first + at) / block_, shared().count_losses(first + at, some));
    }
  }

  void count_all() const override {
    const std::uint64_t step = ceil_div(values().batch(), block_) * block_;
    for (std::uint64_t first = 0; first < shared().count(); first += step) {
      check(first, shared().read(first, std::min(step, shared().count() - first)).floats());
    }
  }

  std::uint64_t block_;
};

class SummaryPart final : public Reader {
 public:
  SummaryPart(std::shared_ptr<const Quantization> shared, std::size_t part)
      : shared_(std::move(shared)), part_(part) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    const Scratch whole(granule());
    shared_->summarize(part_, whole.bytes());
    std::ranges::copy(whole.bytes().subspan(offset, out.size()), out.begin());
  }
  std::uint64_t granule() const override { return shared_->plan().parts[part_].length; }
  void finish() const override { shared_->source().reader->finish(); }

 private:
  std::shared_ptr<const Quantization> shared_;
  std::size_t part_;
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
  TensorInfo result{.name = source->name,
                    .shape = source->shape,
                    .layout = std::string(layout),
                    .attributes = plan.attributes,
                    .parts = plan.parts};
  vocabulary_of(context).check(result);
  const auto shared = std::make_shared<const Quantization>(
      context, OwnedValues{source, open_values(context, *source)}, result, std::move(plan));
  bool checked = false;
  for (std::size_t i = 0; i < result.parts.size(); ++i) {
    if (shared->plan().slab_bytes[i] == 0) {
      result.parts[i].reader = std::make_shared<SummaryPart>(shared, i);
    } else if (std::exchange(checked, true)) {
      result.parts[i].reader = std::make_shared<SlabPart>(shared, i);
    } else {
      result.parts[i].reader = std::make_shared<CheckedSlabPart>(context, result, shared, i);
    }
  }
  return result;
}

}  // namespace zt
