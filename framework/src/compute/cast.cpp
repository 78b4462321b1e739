#include <array>
#include <numeric>
#include <ranges>

#include "base/part.hpp"
#include "base/text.hpp"
#include "compute/computation.hpp"
#include "compute/float_kernels.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"

namespace zt {
namespace {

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
  const auto all = std::views::iota(1U, std::bit_cast<std::uint32_t>(HUGE_VALF));
  const auto first_where = [&](const auto& holds) {
    const auto is_below = [&](std::uint32_t bits) {
      return !holds(round_trip(type, std::bit_cast<float>(bits)));
    };
    return 1 +
           static_cast<std::uint32_t>(std::ranges::partition_point(all, is_below) - all.begin());
  };
  const auto largest =
      std::bit_cast<float>(first_where([](float x) { return !std::isfinite(x); }) - 1);
  const bool is_signed = std::isfinite(round_trip(type, -largest)) && round_trip(type, 0) == 0;
  return {std::bit_cast<float>(first_where([](float x) { return x != 0; })),
          is_signed ? largest : -1};
}

// Casts by way of f32, which holds every narrower float exactly.
void round_floats(const ReadFloats& read, const ElementType& target, const TypeRange& range,
                  const Batch& batch, void* const* parts) {
  if (is_plain(target, DType::F32)) {
    read(batch.first, {static_cast<float*>(parts[0]), batch.count});
    return;
  }
  const Scratch scratch(batch.count * sizeof(float));
  read(batch.first, scratch.floats());
  auto* out = static_cast<std::byte*>(parts[0]);
  if (target.bits % 8 != 0) {  // a vendor's code may leave spare bits alone
    std::fill_n(out, length_of(batch.count, target), std::byte{0});
  }
  // Each block is rounded as it is counted, so that it is fetched into the nearest cache once.
  batch.count_losses([&](std::size_t at, std::size_t size) -> RangeCounts {
    const std::span<const float> numbers = scratch.floats().subspan(at, size);
    std::byte* const codes = out + (at * target.bits / 8);
    target.from_f32(numbers.data(), size, codes);
    const Magnitudes found = float_kernels().magnitudes(numbers.data(), size, range.least);
    if (found.largest <= range.largest || !target.to_f32) {
      return {found.nonzero, found.tiny, 0};
    }
    const Scratch decoded(numbers.size_bytes());
    target.to_f32(codes, size, decoded.floats().data());
    return count_range_loss(numbers, decoded.floats());
  });
}

// A `to_f32` for f64 whose results round to any narrower float as the doubles themselves would.
// It rounds to odd: an inexact result has its last bit set, so it never passes for a tie.
void f64_to_f32_odd(const std::byte* doubles, std::size_t count, float* values) {
  const auto* numbers = reinterpret_cast<const double*>(doubles);
  std::transform(numbers, numbers + count, values, [](double number) {
    const auto nearest = static_cast<float>(number);
    const std::uint32_t above = std::abs(nearest) > std::abs(number) ? 1 : 0;
    const std::uint32_t below = std::abs(nearest) < std::abs(number) ? 1 : 0;
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - above) | above | below);
  });
}

// From f64 to f32, where the loss comes before there is an f32 to look at.
void round_doubles(const TensorInfo* source, const PartInfo* part, const Batch& batch,
                   void* const* parts) {
  const Scratch stored(batch.count * sizeof(double));
  read_part(*source, *part, batch.first * sizeof(double), stored.bytes());
  const std::span doubles(reinterpret_cast<const double*>(stored.bytes().data()), batch.count);
  const std::span floats(static_cast<float*>(parts[0]), batch.count);
  std::ranges::transform(doubles, floats.begin(), [](double x) { return static_cast<float>(x); });
  batch.count_losses([&](std::size_t at, std::size_t size) {
    return count_range_loss(doubles.subspan(at, size), floats.subspan(at, size));
  });
}

// The part that holds a tensor's values one by one: a dense or a sparse layout has one.
const PartSpec* value_spec(const Vocabulary& vocabulary, const TensorInfo& tensor) {
  const Profile* layout = find_profile(vocabulary, PluginKind::Layout, tensor.layout);
  if (layout == nullptr) {
    return nullptr;
  }
  const auto& parts = layout->layout().parts();
  const auto found = std::ranges::find_if(parts, [&](const PartSpec& part) {
    return tensor.layout == "dense" || (!counted_by(part).empty() && part.dtype().empty());
  });
  return found != parts.end() ? &*found : nullptr;
}

// A dense tensor of the source's shape, whose one part has those values.
TensorInfo served(const Context& context, const TensorInfo& source, const ElementType& type,
                  Computation values) {
  const PartInfo part{
      .dtype = type.dtype, .type = type.type, .length = length_of(values.count, type)};
  TensorInfo result{.name = source.name, .shape = source.shape, .parts = {part}};
  values.slab = std::lcm(values.slab, 8);  // eight elements fill whole bytes of any type
  values.slab_bytes = {values.slab / 8 * type.bits};
  values.rounds_to = type.name();
  serve(context, std::move(values), result);
  return result;
}

}  // namespace

std::string float_type_name(std::string_view name) {
  std::string lower = to_lower(name);
  const std::size_t at = lower.starts_with('b') ? 1 : 0;
  const std::size_t word = lower.find("float") == at ? 5 : lower.find("fp") == at ? 2 : 1;
  return word > 1 && std::isdigit(static_cast<unsigned char>(lower[at + word])) != 0
             ? lower.erase(at + 1, word - 1)
             : lower;
}

ElementType choose_float_type(const Context& context, std::string_view given) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  const std::string name = names_profile(vocabulary, PluginKind::Type, given)
                               ? std::string(given)
                               : float_type_name(given);
  const std::optional<DType> dtype = parse_dtype(name);
  const Profile* type = dtype ? nullptr : &choose_profile(vocabulary, PluginKind::Type, name);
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
  const PartInfo* part = spec != nullptr ? find_part(tensor, spec->name()) : nullptr;
  const bool floats = part != nullptr && interprets(vocabulary, tensor) &&
                      element_type(vocabulary, part->dtype, part->type).floating;
  return floats ? part : nullptr;
}

TensorInfo rounded(const Context& context, const TensorInfo& like, const ElementType& target,
                   Computation values, ReadFloats read) {
  values.compute = std::bind_front(round_floats, std::move(read), target, range_of(target));
  return served(context, like, target, std::move(values));
}

TensorInfo cast(const Context& context, const std::shared_ptr<const TensorInfo>& source,
                const ElementType& target) {
  const std::vector<TensorInput> inputs = {{source, 0, elements_of(*source)}};
  const auto round = [&](const std::shared_ptr<const ValueReader>& reader) {
    const auto read = std::bind_front(&ValueReader::read, reader);
    return rounded(context, *source, target, {inputs, reader->count}, read);
  };
  const PartSpec* spec = value_spec(vocabulary_of(context), *source);
  if (spec == nullptr) {
    return round(open_values(context, *source));
  }
  const PartInfo& part = *find_part(*source, spec->name());
  ElementType type = element_type(vocabulary_of(context), part.dtype, part.type);
  const bool doubles = is_plain(type, DType::F64);
  type.to_f32 = doubles ? f64_to_f32_odd : type.to_f32;
  const TensorInfo values =
      doubles && is_plain(target, DType::F32)
          ? served(context, *source, target,
                   {.inputs = inputs,
                    .count = part.length / sizeof(double),
                    .compute = std::bind_front(round_doubles, source.get(), &part)})
          : round(open_elements(context, *source, part, type));
  TensorInfo result = *source;
  result.inputs = values.inputs;
  (result.parts[&part - source->parts.data()] = values.parts[0]).name = part.name;
  return result;
}

}  // namespace zt
