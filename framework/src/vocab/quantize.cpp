// Following a plan, a range at a time.
#include "vocab/quantize.hpp"

#include <algorithm>
#include <cmath>

#include "base/checked.hpp"
#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "vocab/computed_part.hpp"
#include "vocab/float_kernels.hpp"
#include "vocab/scratch.hpp"

namespace zt {
namespace {

// What the parts of one quantized tensor share.
class Quantization {
 public:
  Quantization(const Context& context, OwnedValues source, QuantizePlan plan)
      : context_(context), source_(std::move(source)), plan_(std::move(plan)) {}

  const OwnedValues& source() const { return source_; }
  const QuantizePlan& plan() const { return plan_; }

  // Fills `out` with whole slabs of one part. The plan's code fills all parts at once, and the
  // others are dropped: keeping them for their own readers would take memory without bound.
  void quantize(std::size_t part, std::uint64_t first, MutableByteSpan out) const {
    scan();
    const std::size_t slabs = out.size() / plan_.slab_bytes[part];
    const Scratch values = read_finite(first, slabs * plan_.slab);
    std::vector<Scratch> dropped;
    std::vector<void*> parts;
    parts.reserve(plan_.parts.size());
    for (const std::uint64_t bytes : plan_.slab_bytes) {
      parts.push_back(parts.size() == part ? out.data()
                                           : dropped.emplace_back(slabs * bytes).bytes().data());
    }
    plan_.quantize(first, values.floats(), parts.data());
  }

  void summarize(std::size_t part, MutableByteSpan out) const {
    scan();
    plan_.summarize(part, out.data());
  }

 private:
  void scan() const {
    if (!plan_.scan) {
      return;
    }
    scanning_.run([this] {
      const std::uint64_t count = element_count(source_.tensor->shape).value_or(0);
      const std::uint64_t step = ceil_div(source_.reader->batch(), plan_.slab) * plan_.slab;
      for (std::uint64_t first = 0; first < count; first += step) {
        plan_.scan(read_finite(first, std::min(step, count - first)).floats());
      }
    });
  }

  Scratch read_finite(std::uint64_t first, std::size_t count) const {
    check_cancelled(context_);
    Scratch scratch(count * sizeof(float));
    const std::span<float> values = scratch.floats();
    source_.reader->read(first, values);
    if (!std::isfinite(float_kernels().largest_magnitude(values.data(), count))) {
      const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
      throw Error(
          ErrorKind::InvalidInput,
          fmt::format("element {} is {}, which cannot be quantized; mend the weights, or "
                      "leave the tensor out of --quantize",
                      first + (bad - values.begin()), std::isnan(*bad) ? "NaN" : "infinity"))
          .in_tensor(source_.tensor->name);
    }
    return scratch;
  }

  Context context_;
  OwnedValues source_;
  QuantizePlan plan_;
  Once scanning_;
};

class SlabPart final : public ComputedPart {
 public:
  SlabPart(const std::shared_ptr<const Quantization>& shared, std::size_t part)
      : ComputedPart(shared->source(), shared->plan().slab, shared->plan().slab_bytes[part],
                     shared->plan().parts[part].length),
        shared_(shared),
        part_(part) {}

 private:
  void compute(std::uint64_t first, MutableByteSpan out) const override {
    shared_->quantize(part_, first, out);
  }

  std::shared_ptr<const Quantization> shared_;
  std::size_t part_;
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
      context, OwnedValues{source, open_values(context, *source)}, std::move(plan));
  for (std::size_t i = 0; i < result.parts.size(); ++i) {
    if (shared->plan().slab_bytes[i] != 0) {
      result.parts[i].reader = std::make_shared<SlabPart>(shared, i);
    } else {
      result.parts[i].reader = std::make_shared<SummaryPart>(shared, i);
    }
  }
  return result;
}

}  // namespace zt
