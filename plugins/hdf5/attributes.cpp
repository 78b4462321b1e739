#include "hdf5/attributes.hpp"

#include <algorithm>

#include "hdf5/types.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::hdf5 {
namespace {

using sdk::Value;
using Values = std::vector<Value>;

// Roughly what an item costs where it is a value of its own.
constexpr std::uint64_t bytes_per_value = 32;

// Indexed by zt_dtype. Half floats are widened, since a value has no such kind.
constexpr std::array<zt_kind, sdk::dtypes.size()> kinds = {
    ZT_KIND_U8,  ZT_KIND_U16, ZT_KIND_U32, ZT_KIND_U64, ZT_KIND_I8,  ZT_KIND_I16,
    ZT_KIND_I32, ZT_KIND_I64, ZT_KIND_F32, ZT_KIND_F32, ZT_KIND_F32, ZT_KIND_F64};

Value numbers(hid_t attribute, hid_t type, const NumberType& number, std::uint64_t count) {
  const zt_kind kind =
      number.element.logical.empty() ? kinds[number.element.dtype] : zt_kind{ZT_KIND_BOOL};
  const bool widened = kind == ZT_KIND_F32;
  std::vector<std::byte> bytes(count * (widened ? 4 : number.element.width()));
  if (count != 0) {
    check(H5Aread(attribute, widened ? H5T_IEEE_F32LE : type, bytes.data()));
  }
  if (number.big_endian && !widened) {
    common::swap_bytes(bytes, number.element.word());
  }
  return Value::packed(kind, count, bytes.data());
}

Values variable_strings(hid_t attribute, hid_t type, std::uint64_t count) {
  std::vector<char*> pointers(count);
  check(H5Aread(attribute, type, static_cast<void*>(pointers.data())));
  Values strings;
  for (char* pointer : pointers) {
    strings.push_back(Value::text(pointer == nullptr ? "" : pointer));
    H5free_memory(pointer);
  }
  return strings;
}

Values fixed_strings(hid_t attribute, hid_t type, std::uint64_t count) {
  const std::size_t width = H5Tget_size(type);
  const H5T_str_t padding = H5Tget_strpad(type);
  std::string all(count * width, '\0');
  check(H5Aread(attribute, type, all.data()));
  Values strings;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view text = std::string_view(all).substr(i * width, width);
    strings.push_back(Value::text(
        text.substr(0, padding == H5T_STR_NULLTERM
                           ? text.find('\0')
                           : text.find_last_not_of(padding == H5T_STR_SPACEPAD ? ' ' : '\0') + 1)));
  }
  return strings;
}

void hold(const sdk::Job& job, std::uint64_t& held, sdk::Checked bytes) {
  held = sdk::checked_add(held, bytes).value_or(UINT64_MAX);
  job.check_limit(ZT_LIMIT_METADATA_BYTES, held, "the size of the attributes");
}

Value strings(const sdk::Job& job, hid_t attribute, hid_t type, std::uint64_t count,
              std::uint64_t& held) {
  if (count == 0) {
    return Value::packed(ZT_KIND_TEXT, 0, nullptr);
  }
  const bool variable = check(H5Tis_variable_str(type)) > 0;
  const Values items =
      variable ? variable_strings(attribute, type, count) : fixed_strings(attribute, type, count);
  for (const Value& item : items) {
    job.check_limit(ZT_LIMIT_STRING_BYTES, item.as_text().size(), "a string in an attribute");
    hold(job, held, variable ? item.as_text().size() : 0);
  }
  return Value::array(items);
}

// Cuts a flat array into nested ones, from item `next` on.
Value nest(const Value& flat, common::ExtentsView shape, std::size_t& next) {
  if (shape.empty()) {
    return flat.item(next++);
  }
  Values items(shape[0]);
  std::ranges::generate(items, [&] { return nest(flat, shape.subspan(1), next); });
  return Value::array(items);
}

std::optional<Value> read_value(const sdk::Job& job, hid_t attribute, std::uint64_t& held) {
  const Id type(H5Aget_type(attribute));
  const std::optional<common::Extents> shape = shape_of(Id(H5Aget_space(attribute)));
  if (!shape) {
    return Value();
  }
  const std::uint64_t count = sdk::element_count(*shape).value_or(UINT64_MAX);
  job.check_limit(ZT_LIMIT_ARRAY_ITEMS, count, "an attribute");
  job.check_limit(ZT_LIMIT_DEPTH, shape->size(), "the nesting of an attribute");
  const bool is_text = H5Tget_class(type) == H5T_STRING;
  const std::uint64_t levels = (is_text ? 1 : 0) + std::max<std::size_t>(shape->size(), 1) - 1;
  hold(job, held, sdk::checked_mul(count, H5Tget_size(type) + (levels * bytes_per_value)));
  Value flat;
  if (const auto number = number_type(type); number && number->element.logical_bits == 0) {
    flat = numbers(attribute, type, *number, count);
  } else if (is_text) {
    flat = strings(job, attribute, type, count, held);
  } else {
    return std::nullopt;
  }
  std::size_t next = 0;
  return shape->size() == 1 || count == 0 ? flat : nest(flat, *shape, next);
}

}  // namespace

Attributes read_attributes(const sdk::Job& job, hid_t object, std::uint64_t& held) {
  std::vector<std::string> names;
  const auto note = [](hid_t, const char* name, const H5A_info_t*, void* list) {
    return callback([&] { static_cast<decltype(names)*>(list)->emplace_back(name); });
  };
  check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &names));
  job.check_limit(ZT_LIMIT_KEYS, names.size(), "the count of attributes");
  Attributes attributes;
  for (std::string& name : names) {
    job.check_limit(ZT_LIMIT_STRING_BYTES, name.size(), "an attribute's name");
    hold(job, held, name.size());
    if (auto value = read_value(job, Id(H5Aopen(object, name.c_str(), H5P_DEFAULT)), held)) {
      attributes.values.emplace_back(std::move(name), std::move(*value));
    } else {
      attributes.others.push_back(std::move(name));
    }
  }
  return attributes;
}

}  // namespace zt::hdf5
