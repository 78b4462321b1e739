#include "common/zarr/metadata.hpp"

#include <algorithm>
#include <numeric>

#include "common/chunk_grid.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::zarr {
namespace {

using sdk::Value;

// A type, grid or codec is a name, or an object with a name and a configuration.
std::string name_of(const Value& json, std::string_view what) {
  return std::string((json.is_map() ? json["name"] : json).as_text(what));
}

Value named(std::string_view name, const Value& configuration) {
  return Value::map({{"name", Value::text(name)}, {"configuration", configuration}});
}

std::string extents_text(ExtentsView extents) {
  std::string text = "[";
  for (const std::uint64_t extent : extents) {
    text += sdk::concat(text.size() > 1 ? "," : "", extent);
  }
  return text + "]";
}

// Small enough that what is computed from it cannot overflow either.
std::uint64_t byte_length(ExtentsView shape, std::uint64_t width, std::string_view what) {
  const sdk::Checked length = sdk::checked_mul(sdk::element_count(shape), width);
  if (!length || *length > 1ULL << 56) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, what, " is too large");
  }
  return *length;
}

Extents parse_chunk_shape(const Value& configuration, ExtentsView shape) {
  Extents chunk_shape = parse_extents(configuration["chunk_shape"], "chunk_shape");
  if (chunk_shape.size() != shape.size()) {
    sdk::fail(ZT_ERROR_MALFORMED, "chunk_shape and shape differ in rank");
  }
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (chunk_shape[d] == 0 && shape[d] != 0) {
      sdk::fail(ZT_ERROR_MALFORMED, "chunk_shape has a dimension of 0");
    }
    chunk_shape[d] = std::max<std::uint64_t>(chunk_shape[d], 1);
  }
  return chunk_shape;
}

void transpose(Codecs& codecs, const Value& configuration) {
  const Extents order = parse_extents(configuration["order"], "the order of a transpose");
  if (!std::ranges::is_permutation(order, codecs.order)) {
    sdk::fail(ZT_ERROR_MALFORMED, "the order of a transpose must name each dimension once");
  }
  const Codecs before = codecs;
  for (std::size_t d = 0; d < order.size(); ++d) {
    codecs.order[d] = before.order[order[d]];
    codecs.stored_shape[d] = before.stored_shape[order[d]];
  }
}

bool choose(const Value& setting, std::string_view what, std::string_view usual,
            std::string_view other) {
  const std::string_view choice = setting.is_null() ? usual : setting.as_text(what);
  if (choice != usual && choice != other) {
    sdk::fail(ZT_ERROR_MALFORMED, what, " must be '", usual, "' or '", other, "'");
  }
  return choice == usual;
}

Codecs parse_codecs(const Value& json, ExtentsView shape, const DataType& type);

Sharding parse_sharding(const Value& configuration, ExtentsView shape, const DataType& type) {
  Sharding sharding;
  sharding.chunk_shape = parse_chunk_shape(configuration, shape);
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] % sharding.chunk_shape[d] != 0) {
      sdk::fail(ZT_ERROR_MALFORMED, "the inner chunks of a shard do not divide it");
    }
  }
  sharding.codecs = parse_codecs(configuration["codecs"], sharding.chunk_shape, type);
  sharding.index_at_end = choose(configuration["index_location"], "index_location", "end", "start");

  Extents index_shape = common::chunk_counts(shape, sharding.chunk_shape);
  index_shape.push_back(2);
  sharding.index_length = byte_length(index_shape, 8, "the index of a shard");
  sharding.index_codecs =
      parse_codecs(configuration["index_codecs"], index_shape, unsigned_type(8));
  const auto& filters = sharding.index_codecs.filters;
  if (sharding.index_codecs.sharding ||
      std::ranges::any_of(filters, [](const ByteCodec* codec) { return !codec->overhead; })) {
    sdk::fail(ZT_ERROR_MALFORMED, "the index of a shard must have a fixed size");
  }
  for (const ByteCodec* codec : filters) {
    sharding.index_length += *codec->overhead;
  }
  return sharding;
}

Codecs parse_codecs(const Value& json, ExtentsView shape, const DataType& type) {
  constexpr std::size_t longest_chain = 16;
  if (!json.is_array() || json.size() > longest_chain) {
    sdk::fail(ZT_ERROR_MALFORMED, "codecs must be a list of at most ", longest_chain);
  }
  Codecs codecs{Extents(shape.size()), {shape.begin(), shape.end()}, 1, nullptr, {}};
  std::iota(codecs.order.begin(), codecs.order.end(), 0);
  bool is_bytes = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const std::string name = name_of(json.item(i), "the name of a codec");
    const Value configuration = json.item(i)["configuration"];
    const bool at_start = configuration["location"] == Value::text("start");
    const ByteCodec* filter = find_byte_codec(at_start ? name + " at the start" : name);
    if (filter != nullptr) {
      codecs.filters.push_back(filter);
    } else if (name == "transpose") {
      transpose(codecs, configuration);
    } else if (name == "bytes" || name == "endian") {
      const bool is_little = choose(configuration["endian"], "endian", "little", "big");
      codecs.swap_width = is_little ? 1 : type.word_width();
    } else if (name == "sharding_indexed") {
      codecs.sharding =
          std::make_shared<Sharding>(parse_sharding(configuration, codecs.stored_shape, type));
    } else {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the Zarr codec '", name, "' is not supported");
    }
    if (is_bytes != (filter != nullptr)) {
      sdk::fail(ZT_ERROR_MALFORMED, "the codec '", name, "' is out of place");
    }
    is_bytes = name != "transpose";
  }
  if (!is_bytes) {
    sdk::fail(ZT_ERROR_MALFORMED, "no codec turns the array into bytes");
  }
  return codecs;
}

// An extension may change what the chunks mean, unless it says that it does not.
void refuse_extensions(const Value& json) {
  constexpr auto known = std::to_array<std::string_view>(
      {"data_type", "chunk_grid", "chunk_key_encoding", "fill_value", "attributes"});
  for (std::size_t i = 0; i < json.size(); ++i) {
    const Value key = json.key(i);
    if (json.item(i).is_map() && std::ranges::count(known, key.as_text()) == 0 &&
        json.item(i)["must_understand"] != Value::boolean(false)) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the Zarr extension '", key.as_text(), "' is not supported");
    }
  }
  if (const Value transformers = json["storage_transformers"]; transformers.size() != 0) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the Zarr storage transformer '",
              name_of(transformers.item(0), "a storage transformer"), "' is not supported");
  }
}

}  // namespace

bool Codecs::is_raw() const {
  return !sharding && filters.empty() && std::ranges::is_sorted(order);
}

Extents parse_extents(const Value& json, std::string_view what) {
  if (!json.is_array()) {
    sdk::fail(ZT_ERROR_MALFORMED, what, " must be a list");
  }
  Extents extents(json.size());
  for (std::size_t d = 0; d < extents.size(); ++d) {
    extents[d] = json.item(d).as_unsigned(what);
  }
  return extents;
}

Value extents_json(ExtentsView extents) {
  return Value::packed(ZT_KIND_U64, extents.size(), extents.data());
}

ArrayMetadata parse_array(const Value& json) {
  if (json["zarr_format"].as_unsigned("zarr_format") != 3) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "only version 3 of Zarr is supported");
  }
  refuse_extensions(json);
  ArrayMetadata array;
  const std::string type = name_of(json["data_type"], "data_type");
  array.type = find_data_type(type);
  if (array.type == nullptr) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the Zarr data type '", type, "' is not supported");
  }
  if (const std::string grid = name_of(json["chunk_grid"], "chunk_grid"); grid != "regular") {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the Zarr chunk grid '", grid, "' is not supported");
  }
  array.shape = parse_extents(json["shape"], "shape");
  array.length = byte_length(array.shape, array.type->width(), "the array");
  array.chunk_shape = parse_chunk_shape(json["chunk_grid"]["configuration"], array.shape);
  if (array.length != 0) {
    byte_length(array.chunk_shape, array.type->width(), "a chunk");
  }
  array.fill = parse_fill_value(*array.type, json["fill_value"]);
  array.codecs = parse_codecs(json["codecs"], array.chunk_shape, *array.type);
  return array;
}

// Spelled out, since a model has an array for each tensor, and as values this is many times slower.
std::string array_text(const PlainArray& array, const Value& attributes) {
  const auto json = [](const Value& value) { return value.to_json(ZT_JSON_TAGGED); };
  const ByteCodec* codec = array.compressor;
  const Value& names = array.dimension_names;
  return sdk::concat(
      R"({"zarr_format":3,"node_type":"array","shape":)", extents_text(array.shape),
      R"(,"data_type":")", array.type->name,
      R"(","chunk_grid":{"name":"regular","configuration":{"chunk_shape":)",
      extents_text(array.chunk_shape),
      R"(}},"chunk_key_encoding":{"name":"default","configuration":{"separator":"/"}},"fill_value":)",
      json(zero_fill_value(*array.type)),
      R"(,"codecs":[{"name":"bytes","configuration":{"endian":"little"}})",
      codec != nullptr ? "," + json(named(codec->name, codec->configuration(array.compression)))
                       : "",
      R"(],"attributes":)", json(attributes),
      names.is_null() ? "" : R"(,"dimension_names":)" + json(names), "}");
}

Value group_json(const Value& attributes) {
  return Value::map({{"zarr_format", Value::integer(3)},
                     {"node_type", Value::text("group")},
                     {"attributes", attributes}});
}

}  // namespace zt::zarr
