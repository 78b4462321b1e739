#include "transform/cast.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "transform/overflow.hpp"
#include "vocab/computed_part.hpp"
#include "vocab/float_kernels.hpp"
#include "vocab/rules.hpp"
#include "vocab/scratch.hpp"
#include "vocab/verdict.hpp"

namespace zt {
namespace {

// Elements are cast, and overflows counted, in blocks of this many. It fills whole bytes.
constexpr std::uint64_t block = 4096;

bool is_plain(const ElementType& type, DType dtype) {
  return type.dtype == dtype && type.type.empty();
}

std::uint64_t length_of(std::uint64_t count, const ElementType& type) {
  const Checked length = packed_length(count, type.bits);
  if (!length) {
    fail(ErrorKind::LimitExceeded, "as {} it would take over 2^64 bytes", type.name());
  }
  return *length;
}

template <class Number>
std::uint64_t count_lost(std::span<const Number> before, std::span<const float> after) {
  return std::transform_reduce(
      before.begin(), before.end(), after.begin(), std::uint64_t{0}, std::plus(),
      [](Number was, float is) { return std::isfinite(was) && !std::isfinite(is) ? 1U : 0U; });
}

// Casts by way of f32, which holds every narrower float exactly.
class CastPart : public ComputedPart {
 public:
  CastPart(const Context& context, const OwnedValues& source, std::uint64_t count,
           const ElementType& target)
      : ComputedPart(source, block, block * target.bits / 8, length_of(count, target)),
        count_(count),
        target_(target),
        overflows_(context, source.tensor->name, target.name(), ceil_div(count, block)) {}

 protected:
  OverflowCount& overflows() const { return overflows_; }

 private:
  void compute(std::uint64_t first, MutableByteSpan out) const final {
    const std::size_t count =
        std::min<std::uint64_t>(out.size() * 8 / target_.bits, count_ - first);
    if (reinterpret_cast<std::uintptr_t>(out.data()) % width(target_.dtype) == 0) {
      convert(first, count, out);
    } else {
      const Scratch aligned(out.size());
      convert(first, count, aligned.bytes());
      std::ranges::copy(aligned.bytes(), out.begin());
    }
  }

  // `out` is aligned for the target.
  virtual void convert(std::uint64_t first, std::size_t count, MutableByteSpan out) const {
    if (is_plain(target_, DType::F32)) {
      values().read(first, {reinterpret_cast<float*>(out.data()), count});
      return;
    }
    const Scratch scratch(count * sizeof(float));
    const std::span<float> numbers = scratch.floats();
    values().read(first, numbers);
    if (target_.bits % 8 != 0) {
      std::ranges::fill(out, std::byte{0});  // a vendor's code may leave spare bits alone
    }
    target_.from_f32(numbers.data(), count, out.data());
    const bool safe = !can_overflow(numbers);
    for (std::size_t at = 0; at < count; at += block) {
      const auto some = numbers.subspan(at, std::min<std::size_t>(block, count - at));
      overflows_.add((first + at) / block, safe ? 0 : lost(some, &out[at * target_.bits / 8]));
    }
  }

  // Rounding keeps order, so nothing overflows unless the largest magnitude does.
  bool can_overflow(std::span<const float> numbers) const {
    if (!target_.to_f32) {
      return false;
    }
    const float largest = float_kernels().largest_magnitude(numbers.data(), numbers.size());
    const std::array extremes = {largest, -largest, 0.0F};
    const Scratch encoded(length_of(extremes.size(), target_));
    std::ranges::fill(encoded.bytes(), std::byte{0});
    target_.from_f32(extremes.data(), extremes.size(), encoded.bytes().data());
    return !std::isfinite(largest) || lost(extremes, encoded.bytes().data()) != 0;
  }

  std::uint64_t lost(std::span<const float> numbers, const std::byte* encoded) const {
    const Scratch decoded(numbers.size_bytes());
    target_.to_f32(encoded, numbers.size(), decoded.floats().data());
    return count_lost(numbers, decoded.floats());
  }

  std::uint64_t count_;
  ElementType target_;
  mutable OverflowCount overflows_;
};

// From f64 to f32, where the overflow comes before there is an f32 to look at.
class NarrowedPart final : public CastPart {
 public:
  NarrowedPart(const Context& context, const OwnedValues& source, const PartInfo& part,
               const ElementType& target)
      : CastPart(context, source, part.length / sizeof(double), target), part_(part) {}

 private:
  void convert(std::uint64_t first, std::size_t count, MutableByteSpan out) const override {
    const Scratch stored(count * sizeof(double));
    read_part(values().tensor(), part_, first * sizeof(double), stored.bytes());
    const std::span doubles(reinterpret_cast<const double*>(stored.bytes().data()), count);
    const std::span floats(reinterpret_cast<float*>(out.data()), count);
    std::ranges::transform(doubles, floats.begin(), [](double x) { return static_cast<float>(x); });
    for (std::size_t at = 0; at < count; at += block) {
      const std::size_t some = std::min<std::size_t>(block, count - at);
      overflows().add((first + at) / block,
                      count_lost(doubles.subspan(at, some), floats.subspan(at, some)));
    }
  }

  const PartInfo& part_;
};

// The part that holds a tensor's values one by one: a dense or a sparse layout has one.
const PartSpec* value_spec(const Vocabulary& vocabulary, const TensorInfo& tensor) {
  const Profile* layout = find_profile(vocabulary, ProfileKind::Layout, tensor.layout);
  if (layout == nullptr) {
    return nullptr;
  }
  const auto& parts = layout->layout().parts;
  const auto found = std::ranges::find_if(parts, [&](const PartSpec& part) {
    return tensor.layout == "dense" || (!part.counted_by.empty() && part.dtypes.empty());
  });
  return found != parts.end() ? &*found : nullptr;
}

PartInfo served(std::string name, std::uint64_t count, const ElementType& type,
                std::shared_ptr<const Reader> reader) {
  return {.name = std::move(name),
          .dtype = type.dtype,
          .type = type.type,
          .length = length_of(count, type),
          .reader = std::move(reader)};
}

}  // namespace

ElementType choose_float_type(const Context& context, std::string_view name) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  const std::optional<DType> dtype = parse_dtype(to_lower(name));
  const Profile* type = dtype ? nullptr : &choose_profile(vocabulary, ProfileKind::Type, name);
  ElementType element = dtype ? element_type(vocabulary, *dtype)
                              : element_type(vocabulary, type->type().dtype, type->id());
  if (!element.from_f32) {
    misuse("nothing can be cast to {}; choose f64, f32, f16, bf16 or an FP8 type such as f8_e4m3fn",
           element.name());
  }
  return element;
}

bool is_quantized(const Vocabulary& vocabulary, const TensorInfo& tensor) {
  return value_spec(vocabulary, tensor) == nullptr;
}

const PartInfo* float_part(const Vocabulary& vocabulary, const TensorInfo& tensor) {
  const PartSpec* spec = value_spec(vocabulary, tensor);
  const PartInfo* part = spec != nullptr ? find_part(tensor, spec->name) : nullptr;
  const bool floats = part != nullptr && interprets(vocabulary, tensor) &&
                      element_type(vocabulary, part->dtype, part->type).floating;
  return floats ? part : nullptr;
}

TensorInfo cast(const Context& context, const std::shared_ptr<const TensorInfo>& source,
                const ElementType& target) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  const PartSpec& spec = *value_spec(vocabulary, *source);
  const PartInfo& part = *find_part(*source, spec.name);
  const std::uint64_t count = value_count(*source, spec).value_or(0);
  ElementType type = element_type(vocabulary, part.dtype, part.type);
  const bool doubles = is_plain(type, DType::F64);
  if (doubles) {
    type.to_f32 = f64_to_f32_odd;
  }
  const OwnedValues values{source, open_elements(context, *source, part, std::move(type))};
  TensorInfo result = *source;
  result.parts[&part - source->parts.data()] =
      served(part.name, count, target,
             doubles && is_plain(target, DType::F32)
                 ? std::make_shared<NarrowedPart>(context, values, part, target)
                 : std::make_shared<CastPart>(context, values, count, target));
  return result;
}

TensorInfo dequantized(const Context& context, const std::shared_ptr<const TensorInfo>& source,
                       const ElementType& target) {
  const OwnedValues values{source, open_values(context, *source)};
  const std::uint64_t count = element_count(source->shape).value_or(0);
  const auto reader = std::make_shared<CastPart>(context, values, count, target);
  return {.name = source->name,
          .shape = source->shape,
          .parts = {served("data", count, target, reader)}};
}

}  // namespace zt
