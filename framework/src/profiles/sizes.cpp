
#include <numeric>

#include "base/part.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"

namespace zt {
namespace {

Checked value_bits(const Vocabulary& vocabulary, const PartInfo& part) {
  const Profile* type = find_profile(vocabulary, PluginKind::Type, part.type);
  return type != nullptr     ? type->type().bits
         : part.type.empty() ? Checked(8 * width(part.dtype))
                             : std::nullopt;
}

}  // namespace

std::uint64_t row_axis(const LayoutSpec& layout, const TensorInfo& tensor) {
  const std::uint64_t last = std::max<std::size_t>(tensor.shape.size(), 1) - 1;
  return layout.axis_attribute().empty()
             ? last
             : tensor.attributes[layout.axis_attribute()].as_unsigned().value_or(last);
}

std::optional<Bands> bands_of(const Vocabulary& vocabulary, const LayoutSpec& layout,
                              const TensorInfo& tensor, const PartInfo& part) {
  const registry::ByRow& rule = find_named(layout.parts(), part.name)->by_row();
  const auto value_of = [&](const std::string& quantity) {
    return names_attribute(quantity) ? tensor.attributes[quantity].as_unsigned()
                                     : parse_number<std::uint64_t>(quantity);
  };
  const bool shared = !rule.has_bits() && !rule.has_element_bits();
  const Checked group_bits =
      shared ? value_bits(vocabulary, part) : value_of(rule.bits()).value_or(0);
  const std::uint64_t element_bits = value_of(rule.element_bits()).value_or(0);
  if (!group_bits) {
    return std::nullopt;
  }
  // Groups that cross rows are the bands of a single column.
  const std::uint64_t item_bits = 8 * width(part.dtype);
  const std::uint64_t axis = row_axis(layout, tensor);
  const std::uint64_t row = rule.cross_rows() || tensor.shape.empty()
                                ? 1
                                : std::max<std::uint64_t>(tensor.shape[axis], 1);
  const bool has_matrices = !rule.cross_rows() && axis != 0 && axis + 1 == tensor.shape.size();
  const std::uint64_t height =
      std::max<std::uint64_t>(has_matrices ? tensor.shape[axis - 1] : elements_of(tensor) / row, 1);
  // A plain stream of bits divides wherever an item ends.
  const std::uint64_t all = rule.cross_rows() && group_bits == 0U
                                ? item_bits / std::gcd(item_bits, element_bits)
                                : height;
  const std::uint64_t rows = std::max<std::uint64_t>(
      value_of(rule.cross_rows() ? rule.columns() : rule.rows()).value_or(all), 1);
  const std::uint64_t columns =
      rule.cross_rows() ? 1 : std::max<std::uint64_t>(value_of(rule.columns()).value_or(row), 1);
  const auto bytes_of = [&](std::uint64_t count) {
    const Checked bits = checked_add(checked_mul(ceil_div(row, columns), group_bits),
                                     checked_mul(count * row, element_bits));
    return sdk::round_up(packed_length(bits, 1), item_bits / 8);
  };
  Bands bands{height * row, std::min(rows, height) * row, bytes_of(std::min(rows, height)),
              bytes_of(((height - 1) % rows) + 1), shared ? row : 0};
  if (rule.exact() && elements_of(tensor) != 0 && (row % columns != 0 || height % rows != 0)) {
    bands.misfit = row % columns != 0
                       ? fmt::format("groups of {}, which must divide dimension {}, which is {}",
                                     columns, axis, row)
                       : fmt::format("bands of {}, which must divide the {} {}", rows, height,
                                     rule.cross_rows() ? "elements" : "rows");
  }
  return elements_of(tensor) != 0 ? bands : Bands();
}

PartInfo usual_part(const PartSpec& spec) {
  return {spec.name(), spec.dtype().empty() ? DType::U8 : *parse_dtype(spec.dtype(0)), spec.type()};
}

Checked value_count(const LayoutSpec& layout, const TensorInfo& tensor, const PartInfo& part) {
  const PartSpec* spec = find_named(layout.parts(), part.name);
  if (spec != nullptr && spec->per_element()) {
    return element_count(tensor.shape);
  }
  if (spec == nullptr || counted_by(*spec).empty()) {
    return std::nullopt;
  }
  const PartInfo& counter = *find_part(tensor, counted_by(*spec));
  const std::uint64_t each = spec->has_per_index_in() ? 1 : tensor.shape.size();
  const std::uint64_t bytes = each * width(counter.dtype);
  return bytes != 0 && counter.length % bytes == 0 ? Checked(counter.length / bytes) : std::nullopt;
}

Checked described_length(const Vocabulary& vocabulary, const LayoutSpec& layout,
                         const TensorInfo& tensor, const PartInfo& part) {
  const PartSpec& spec = *find_named(layout.parts(), part.name);
  if (spec.has_block_bytes()) {
    return checked_mul(elements_of(tensor) / layout.block_elements(), spec.block_bytes())
        .value_or(UINT64_MAX);
  }
  if (spec.has_by_row()) {
    const std::optional<Bands> bands = bands_of(vocabulary, layout, tensor, part);
    return bands ? Checked(checked_mul(elements_of(tensor) / bands->matrix, bands->matrix_bytes())
                               .value_or(UINT64_MAX))
                 : std::nullopt;
  }
  const Checked count = value_count(layout, tensor, part);
  if (const Checked bits = value_bits(vocabulary, part); count && bits) {
    return packed_length(count, *bits).value_or(UINT64_MAX);
  }
  return spec.has_tensor_bytes() ? Checked(spec.tensor_bytes()) : std::nullopt;
}

std::vector<PartInfo> describe_parts(const Vocabulary& vocabulary, TensorInfo tensor) {
  const LayoutSpec& layout =
      require_profile(vocabulary, PluginKind::Layout, tensor.layout).layout();
  tensor.attributes = with_entries(tensor.attributes, fixed_attributes(vocabulary, tensor.layout));
  tensor.parts.clear();
  const bool has_axis = row_axis(layout, tensor) < std::max<std::size_t>(tensor.shape.size(), 1);
  for (const PartSpec& spec : layout.parts()) {
    if (spec.may_be_absent()) {
      continue;
    }
    PartInfo& part = tensor.parts.emplace_back(usual_part(spec));
    const Checked length = has_axis && counted_by(spec).empty()
                               ? described_length(vocabulary, layout, tensor, part)
                               : std::nullopt;
    if (!length) {
      fail(ErrorKind::Unsupported, "the descriptor of {} gives its part '{}' no length",
           tensor.layout, spec.name());
    }
    part.length = *length;
  }
  vocabulary.check(tensor);
  return tensor.parts;
}

bool locates_rows(const LayoutSpec& layout) {
  const auto has_own_rows = [&](const PartSpec& part) {
    const registry::ByRow& rule = part.by_row();
    const bool fixed = !names_attribute(rule.columns()) && !names_attribute(rule.bits()) &&
                       !names_attribute(rule.element_bits());
    const bool single = parse_number<std::uint64_t>(rule.rows()) == 1U && !rule.cross_rows();
    return !part.may_be_absent() && part.dtype_size() == 1 &&
           ((part.has_by_row() && fixed && single) ||
            (part.has_block_bytes() && !layout.blocks_cross_rows()) ||
            (part.per_element() && part.type().empty()));
  };
  return layout.axis_attribute().empty() && std::ranges::all_of(layout.parts(), has_own_rows);
}

}  // namespace zt
