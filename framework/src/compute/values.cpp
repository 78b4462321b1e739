#include "compute/values.hpp"

#include <array>
#include <numeric>

#include "base/part.hpp"
#include "compute/float_kernels.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"

namespace zt {
namespace {

constexpr std::size_t most_kept = 8;
constexpr std::size_t largest_kept = std::size_t{1} << 20;

template <class Number>
void load(const std::byte* bytes, std::size_t count, float* values) {
  const auto* numbers = reinterpret_cast<const Number*>(bytes);
  std::transform(numbers, numbers + count, values,
                 [](Number number) { return static_cast<float>(number); });
}

template <class Number>
void store(const float* values, std::size_t count, std::byte* bytes) {
  std::copy_n(values, count, reinterpret_cast<Number*>(bytes));
}

template <auto Kernel>
void load_half(const std::byte* bytes, std::size_t count, float* values) {
  (float_kernels().*Kernel)(reinterpret_cast<const std::uint16_t*>(bytes), count, values);
}

template <auto Kernel>
void store_half(const float* values, std::size_t count, std::byte* bytes) {
  (float_kernels().*Kernel)(values, count, reinterpret_cast<std::uint16_t*>(bytes));
}

struct Conversions {
  void (*to_f32)(const std::byte*, std::size_t, float*);
  void (*from_f32)(const float*, std::size_t, std::byte*) = nullptr;
};

// Indexed by DType.
constexpr std::array<Conversions, 12> conversions = {{
    {load<std::uint8_t>},
    {load<std::uint16_t>},
    {load<std::uint32_t>},
    {load<std::uint64_t>},
    {load<std::int8_t>},
    {load<std::int16_t>},
    {load<std::int32_t>},
    {load<std::int64_t>},
    {load_half<&FloatKernels::f16_to_f32>, store_half<&FloatKernels::f32_to_f16>},
    {load_half<&FloatKernels::bf16_to_f32>, store_half<&FloatKernels::f32_to_bf16>},
    {load<float>, store<float>},
    {load<double>, store<double>},
}};

template <auto Slot, class Function>
void bind_code(Function& function, const Profile& profile) {
  if (const auto slots = profile.with(Slot)) {
    function = [code = *slots](auto... given) { bridge::check((code.*Slot)(code.self, given...)); };
  }
}

void decode_elements(const TensorInfo* tensor, const PartInfo* part, const ElementType& type,
                     const ValueRule& rule, std::uint64_t first, std::span<float> out) {
  const std::uint64_t offset = packed_length(first, type.bits).value_or(0);
  if (type.dtype == DType::F32 && type.type.empty()) {
    read_part(*tensor, *part, offset, std::as_writable_bytes(out));
    return;
  }
  const Scratch stored(ceil_div(out.size() * type.bits, 8));
  read_part(*tensor, *part, offset, stored.bytes());
  if (rule.check) {
    in_part(*tensor, *part, [&] { rule.check(offset, stored.bytes()); });
  }
  type.to_f32(stored.bytes().data(), out.size(), out.data());
}

// Decodes whole blocks, or else rows, of `unit` elements each.
void decode_units(const zt_layout& code, const LayoutSpec& layout, const TensorInfo& tensor,
                  std::uint64_t unit, std::uint64_t first, std::span<float> out) {
  const std::size_t units = out.size() / unit;
  std::vector<Scratch> buffers;
  std::vector<const void*> parts;
  for (const PartSpec& spec : layout.parts()) {
    const PartInfo& part = *find_part(tensor, spec.name());
    const std::uint64_t each =
        spec.has_tensor_bytes() ? 0 : part.length / (elements_of(tensor) / unit);
    const MutableByteSpan bytes =
        buffers.emplace_back(each == 0 ? part.length : units * each).bytes();
    read_part(tensor, part, first / unit * each, bytes);
    parts.push_back(bytes.data());
  }
  if (code.dequantize_blocks != nullptr) {
    bridge::check(code.dequantize_blocks(code.self, parts.data(), units, out.data()));
    return;
  }
  for (std::size_t row = 0; row < units; ++row) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i] = buffers[i].bytes().data() + (buffers[i].bytes().size() / units * row);
    }
    bridge::check(code.dequantize_row(code.self, parts.data(), unit, &out[row * unit]));
  }
}

// Whether the descriptor says where each block's bytes are.
bool locates_blocks(const LayoutSpec& layout) {
  return layout.block_elements() != 0 &&
         std::ranges::all_of(layout.parts(), [](const PartSpec& part) {
           return !part.may_be_absent() && (part.has_block_bytes() || part.has_tensor_bytes());
         });
}

std::unique_ptr<ValueReader> open_dequantized(const Context& context, const TensorInfo& tensor) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  const Profile& profile = require_profile(vocabulary, PluginKind::Layout, tensor.layout);
  for (const PartInfo& part : tensor.parts) {
    if (!part.type.empty()) {
      require_profile(vocabulary, PluginKind::Type, part.type);
    }
  }
  const LayoutSpec& layout = profile.layout();
  zt_layout code =
      profile
          .with(&zt_layout::dequantize_blocks, &zt_layout::dequantize_row, &zt_layout::dequantize)
          .value_or(zt_layout{});
  code.dequantize_blocks = locates_blocks(layout) ? code.dequantize_blocks : nullptr;
  std::uint64_t unit = 0;  // 0: the code reads the parts by itself
  if (code.dequantize_blocks != nullptr) {
    unit = layout.block_elements();
  } else if (code.dequantize_row != nullptr && locates_rows(layout)) {
    unit = std::max<std::uint64_t>(row_length(tensor), 1);
    check_limit(context.limits, &Limits::decoded_bytes,
                checked_mul(unit, sizeof(float)).value_or(UINT64_MAX), "one row");
  } else if (code.dequantize == nullptr) {
    fail_without_code(vocabulary, profile, "dequantize");
  }
  // The code may rely on the layout's data rules, so they are applied before the first value is.
  const auto checked = lazily([vocabulary, &tensor] { check_layout_data(vocabulary, tensor); });
  // The copy of the vocabulary keeps the layout and its code alive.
  const auto decode = [vocabulary, checked, code, unit, &layout, &tensor](std::uint64_t first,
                                                                          std::span<float> out) {
    checked.get();
    if (unit != 0) {
      decode_units(code, layout, tensor, unit, first, out);
    } else {
      bridge::check(code.dequantize(code.self, bridge::ExportedTensor(tensor).get(), first,
                                    out.size(), out.data()));
    }
  };
  return std::make_unique<ValueReader>(tensor, std::max<std::uint64_t>(unit, 1),
                                       elements_of(tensor), decode);
}

}  // namespace

thread_local std::vector<std::vector<Scratch::CacheLine>> Scratch::spare;

Scratch::Scratch(std::size_t size) : size_(size) {
  spare.reserve(most_kept);
  if (!spare.empty() && size <= largest_kept) {
    lines_ = std::move(spare.back());
    spare.pop_back();
  }
  if (const std::size_t count = std::max<std::size_t>(ceil_div(size, sizeof(CacheLine)), 1);
      lines_.size() < count) {
    lines_ = std::vector<CacheLine>(count);
  }
}

Scratch::~Scratch() {
  if (!lines_.empty() && size_ <= largest_kept && spare.size() < spare.capacity()) {
    spare.push_back(std::move(lines_));
  }
}

ElementType element_type(const Vocabulary& vocabulary, DType dtype, std::string_view type) {
  ElementType element{.dtype = dtype, .type = std::string(type)};
  if (type.empty()) {
    const Conversions& plain = conversions.at(static_cast<std::size_t>(dtype));
    element.bits = 8 * width(dtype);
    element.floating = plain.from_f32 != nullptr;
    element.to_f32 = plain.to_f32;
    element.from_f32 = plain.from_f32;
    return element;
  }
  const Profile& profile = require_profile(vocabulary, PluginKind::Type, type);
  bind_code<&zt_logical_type::to_f32>(element.to_f32, profile);
  bind_code<&zt_logical_type::from_f32>(element.from_f32, profile);
  element.bits = profile.type().bits;
  element.floating = element.to_f32 && !profile.type().integral;
  return element;
}

void ValueReader::read(std::uint64_t first, std::span<float> out) const {
  if (!within(first, out.size(), count)) {
    fail(ErrorKind::InvalidInput, "{} elements from {} are past the end of its {}", out.size(),
         first, count);
  }
  in_tensor(tensor.name,
            [&] { cut_into_blocks(Grid{count, block, batch_length}, first, out, decode); });
}

bool reads_in_order(const TensorInfo& tensor) {
  return std::ranges::any_of(tensor.parts, is_sequential);
}

void finish_reading(const TensorInfo& tensor) { std::ranges::for_each(tensor.parts, finish_part); }

std::unique_ptr<ValueReader> open_elements(const Context& context, const TensorInfo& tensor,
                                           const PartInfo& part, ElementType type) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  if (!type.to_f32) {
    fail(ErrorKind::Unsupported, "the type {} has no conversion to real numbers", type.name());
  }
  const Profile& layout = require_profile(vocabulary, PluginKind::Layout, tensor.layout);
  const Checked count = value_count(layout.layout(), tensor, part);
  const std::uint64_t block = std::lcm(type.bits, 8 * width(type.dtype)) / type.bits;
  return std::make_unique<ValueReader>(
      tensor, block, count.value_or(0),
      std::bind_front(decode_elements, &tensor, &part, std::move(type),
                      value_rule(vocabulary, tensor, part)));
}

std::unique_ptr<ValueReader> open_values(const Context& context, const TensorInfo& tensor) {
  require_readable(tensor);
  return in_tensor(tensor.name, [&] {
    const Vocabulary& vocabulary = vocabulary_of(context);
    if (tensor.layout != "dense") {
      return open_dequantized(context, tensor);
    }
    const PartInfo& part = tensor.parts.at(0);
    return open_elements(context, tensor, part, element_type(vocabulary, part.dtype, part.type));
  });
}

}  // namespace zt
