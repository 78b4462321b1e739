#include "zarr/version2.hpp"

#include <algorithm>

#include "common/zarr/metadata.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::zarr {
namespace {

using sdk::Value;

// NumPy's codes, without the byte order. TensorStore writes the other types under their names.
constexpr auto type_names = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"b1", "bool"},
    {"u1", "uint8"},
    {"u2", "uint16"},
    {"u4", "uint32"},
    {"u8", "uint64"},
    {"i1", "int8"},
    {"i2", "int16"},
    {"i4", "int32"},
    {"i8", "int64"},
    {"f2", "float16"},
    {"f4", "float32"},
    {"f8", "float64"},
    {"c8", "complex64"},
    {"c16", "complex128"},
});

const DataType& type_of(const Value& dtype) {
  const std::string text = sdk::text_or(dtype, "");
  const auto* row = std::ranges::find_if(type_names, [&](const auto& each) {
    return text.find_first_of("<>|") == 0 && text.substr(1) == each.first;
  });
  const DataType* type = find_data_type(row != type_names.end() ? row->second : text);
  if (type == nullptr) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the Zarr data type ", dtype.to_json(), " is not supported");
  }
  return *type;
}

Value configured(std::string_view name, const std::string& setting, const Value& value) {
  return Value::map(
      {{"name", Value::text(name)}, {"configuration", Value::map({{setting, value}})}});
}

Value codecs_of(const Value& zarray) {
  std::vector<Value> codecs;
  const Value order = zarray["order"];
  if (order == Value::text("F")) {
    Extents reversed(zarray["shape"].size());
    std::ranges::generate(reversed, [next = reversed.size()]() mutable { return --next; });
    codecs.push_back(configured("transpose", "order", extents_json(reversed)));
  } else if (order != Value::text("C")) {
    sdk::fail(ZT_ERROR_MALFORMED, "order must be 'C' or 'F'");
  }
  const bool is_big = zarray["dtype"].as_text().starts_with('>');
  codecs.push_back(configured("bytes", "endian", Value::text(is_big ? "big" : "little")));
  if (const Value filters = zarray["filters"];
      !filters.is_null() && (!filters.is_array() || filters.size() != 0)) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the Zarr filter '", sdk::text_or(filters.item(0)["id"], ""),
              "' is not supported");
  }
  if (const Value compressor = zarray["compressor"]; !compressor.is_null()) {
    codecs.push_back(
        Value::text(sdk::concat("numcodecs.", compressor["id"].as_text("the compressor's id"))));
  }
  return Value::array(codecs);
}

}  // namespace

Value as_version_3(const Value& zarray) {
  if (zarray["zarr_format"].as_unsigned("zarr_format") != 2) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "only versions 2 and 3 of Zarr are supported");
  }
  const DataType& type = type_of(zarray["dtype"]);
  const Value fill = zarray["fill_value"];
  return Value::map(
      {{"zarr_format", Value::integer(3)},
       {"shape", zarray["shape"]},
       {"data_type", Value::text(type.name)},
       {"chunk_grid", configured("regular", "chunk_shape", zarray["chunks"])},
       {"chunk_key_encoding", configured("v2", "separator", zarray["dimension_separator"])},
       {"fill_value", fill.is_null() ? zero_fill_value(type) : fill},
       {"codecs", codecs_of(zarray)}});
}

}  // namespace zt::zarr
