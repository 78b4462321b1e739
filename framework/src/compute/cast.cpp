#include "compute/cast.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <ranges>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "compute/computed_part.hpp"
#include "compute/float_kernels.hpp"
#include "compute/range_check.hpp"
#include "profiles/rules.hpp"
#include "compute/scratch.hpp"
#include "profiles/verdict.hpp"

namespace zt {
namespace {

constexpr std::uint64_t block = RangeCheck::least_block;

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

// The magnitudes that a type keeps from becoming zero, and those that it keeps finite.
struct TypeRange {
  float least = 0;
  float largest = -1;  // negative where a value of any size may be lost, as a sign or a zero can
};

float round_trip(const ElementType& type, float value) {
  alignas(double) std::array<std::byte, 128> encoded{};  // the widest element
  type.from_f32(&value, 1, encoded.data());
  type.to_f32(encoded.data(), 1, &value);
  return value;
}

// Rounding keeps order, and so do the bits of positive floats.
TypeRange range_of(const ElementType& type) {
  if (!type.to_f32) {
    return {0, std::numeric_limits<float>::max()};
  }
  const auto first_where = [&](const auto& holds) {
    const auto all = std::views::iota(1U, std::bit_cast<std::uint32_t>(HUGE_VALF));
    return *all.begin() + static_cast<std::uint32_t>(
                              std::ranges::partition_point(all,
                                                           [&](std::uint32_t bits) {
                                                             return !holds(round_trip(
                                                                 type, std::bit_cast<float>(bits)));
                                                           }) -
                              all.begin());
  };
  const auto largest =
      std::bit_cast<float>(first_where([](float x) { return !std::isfinite(x); }) - 1);
  const bool is_signed = std::isfinite(round_trip(type, -largest)) && round_trip(type, 0) == 0;
  return {std::bit_cast<float>(first_where([](float x) { return x != 0; })),
          is_signed ? largest : -1};
}

// Casts by way of f32, which holds every narrower float exactly.
class CastPart : public ComputedPart, public RangeCheck {
 public:
  CastPart(const Context& context, const OwnedValues& source, std::uint64_t count,
           const ElementType& target)
      : ComputedPart(source, block, block * target.bits / 8, length_of(count, target)),
        RangeCheck(context, source.tensor->name, target.name(), ceil_div(count, block)),
        count_(count),
        target_(target),
        range_(range_of(target)) {}

 private:
  void count_all() const final {
    const std::uint64_t step = ceil_div(values().batch(), block) * block;
    for (std::uint64_t first = 0; first < count_; first += step) {
      check_cancelled(context());
      compute(first, Scratch(length_of(std::min(step, count_ - first), target_)).bytes());
    }
  }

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
    for (std::size_t at = 0; at < count; at += block) {
      const auto some = numbers.subspan(at, std::min<std::size_t>(block, count - at));
      RangeCheck::count((first + at) / block, count_losses(some, &out[at * target_.bits / 8]));
    }
  }

  RangeCounts count_losses(std::span<const float> numbers, const std::byte* encoded) const {
    const Magnitudes found =
        float_kernels().magnitudes(numbers.data(), numbers.size(), range_.least);
    if (found.largest <= range_.largest || !target_.to_f32) {
      return {found.nonzero, found.tiny, 0};
    }
    const Scratch decoded(numbers.size_bytes());
    target_.to_f32(encoded, numbers.size(), decoded.floats().data());
    return count_range_loss(numbers, decoded.floats());
  }

  std::uint64_t count_;
  ElementType target_;
  TypeRange range_;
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
      RangeCheck::count((first + at) / block,
                        count_range_loss(doubles.subspan(at, some), floats.subspan(at, some)));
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
