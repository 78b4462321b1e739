#include "hdf5/attributes.hpp"

#include <algorithm>

#include "hdf5/dataset.hpp"
#include "hdf5/serialization.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::hdf5 {
namespace {

using sdk::Value;

// Roughly what an item costs where it is a value of its own.
constexpr std::uint64_t bytes_per_value = 32;

// Indexed by zt_dtype.
constexpr std::array<zt_kind, sdk::dtypes.size()> kinds = {
    ZT_KIND_U8,  ZT_KIND_U16, ZT_KIND_U32,  ZT_KIND_U64,  ZT_KIND_I8,  ZT_KIND_I16,
    ZT_KIND_I32, ZT_KIND_I64, ZT_KIND_NULL, ZT_KIND_NULL, ZT_KIND_F32, ZT_KIND_F64};

Value numbers(AttributeInfo& attribute, const common::ElementType& element, std::uint64_t count) {
  const zt_kind kind = element.logical.empty() ? kinds[element.dtype] : zt_kind{ZT_KIND_BOOL};
  const sdk::MutableBytes bytes = std::as_writable_bytes(std::span(attribute.content));
  if (kind == ZT_KIND_NULL || sdk::checked_mul(count, element.width()) != bytes.size()) {
    fail_invalid_reply();
  }
  if (attribute.type.big_endian) {
    common::swap_bytes(bytes, element.word());
  }
  return Value::packed(kind, count, bytes.data());
}

Value strings(const sdk::Job& job, const AttributeInfo& attribute, std::uint64_t count) {
  const Numbers& ends = attribute.string_ends;
  if (ends.size() != count) {
    fail_invalid_reply();
  }
  std::uint64_t start = 0;
  for (const std::uint64_t end : ends) {
    if (end < start || end > attribute.content.size()) {
      fail_invalid_reply();
    }
    job.check_limit(ZT_LIMIT_STRING_BYTES, end - start, "a string in an attribute");
    start = end;
  }
  return Value::packed(ZT_KIND_TEXT, count, attribute.content.data(), ends.data());
}

void count_metadata_bytes(const sdk::Job& job, std::uint64_t& held, sdk::Checked bytes) {
  held = sdk::checked_add(held, bytes).value_or(UINT64_MAX);
  job.check_limit(ZT_LIMIT_METADATA_BYTES, held, "the size of the attributes");
}

// Cuts a flat array into nested ones, from item `next` on.
Value nest(const Value& flat, common::ExtentsView shape, std::size_t& next) {
  if (shape.empty()) {
    return flat.item(next++);
  }
  std::vector<Value> items(shape[0]);
  std::ranges::generate(items, [&] { return nest(flat, shape.subspan(1), next); });
  return Value::array(items);
}

std::optional<Value> value_of(const sdk::Job& job, AttributeInfo& attribute, std::uint64_t& held) {
  if (!attribute.shape) {
    return Value();
  }
  const Numbers& shape = *attribute.shape;
  const std::uint64_t count = sdk::element_count(shape).value_or(UINT64_MAX);
  job.check_limit(ZT_LIMIT_ARRAY_ITEMS, count, "an attribute");
  job.check_limit(ZT_LIMIT_DEPTH, shape.size(), "the nesting of an attribute");
  const bool is_text = attribute.type.name == "string";
  const std::uint64_t levels = (is_text ? 1 : 0) + std::max<std::size_t>(shape.size(), 1) - 1;
  count_metadata_bytes(job, held, attribute.content.size());
  count_metadata_bytes(job, held, sdk::checked_mul(count, levels * bytes_per_value));
  Value flat;
  if (const auto element = element_type(attribute.type); element && element->logical_bits == 0) {
    flat = numbers(attribute, *element, count);
  } else if (is_text) {
    flat = strings(job, attribute, count);
  } else {
    return std::nullopt;
  }
  std::size_t next = 0;
  return shape.size() == 1 || count == 0 ? flat : nest(flat, shape, next);
}

}  // namespace

Attributes convert_attributes(const sdk::Job& job, std::vector<AttributeInfo> found,
                              std::uint64_t& held) {
  job.check_limit(ZT_LIMIT_KEYS, found.size(), "the count of attributes");
  Attributes attributes;
  for (AttributeInfo& attribute : found) {
    job.check_limit(ZT_LIMIT_STRING_BYTES, attribute.name.size(), "an attribute's name");
    count_metadata_bytes(job, held, attribute.name.size());
    if (auto value = value_of(job, attribute, held)) {
      attributes.values.emplace_back(std::move(attribute.name), std::move(*value));
    } else {
      attributes.others.push_back(std::move(attribute.name));
    }
  }
  return attributes;
}

}  // namespace zt::hdf5
