#include "onnx/initializer.hpp"

#include <algorithm>
#include <charconv>

#include "common/stored_array.hpp"
#include "onnx/typed_reader.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/host.hpp"

namespace zt::onnx {
namespace {

// The fields of a TensorProto.
enum : std::uint32_t {
  Dims = 1,
  DataType = 2,
  Segment = 3,
  Floats = 4,
  Int32s = 5,
  Int64s = 7,
  Name = 8,
  RawData = 9,
  Doubles = 10,
  Uint64s = 11,
  ExternalEntry = 13,
  DataLocation = 14,
};

struct Row {
  std::uint64_t code;
  common::ElementType type;
  std::uint32_t field = Int32s;  // that holds the values where they are not raw
};

constexpr auto rows = std::to_array<Row>({
    {1, {"FLOAT", ZT_DTYPE_F32}, Floats},
    {2, {"UINT8", ZT_DTYPE_U8}},
    {3, {"INT8", ZT_DTYPE_I8}},
    {4, {"UINT16", ZT_DTYPE_U16}},
    {5, {"INT16", ZT_DTYPE_I16}},
    {6, {"INT32", ZT_DTYPE_I32}},
    {7, {"INT64", ZT_DTYPE_I64}, Int64s},
    {9, {"BOOL", ZT_DTYPE_U8, "bool"}},
    {10, {"FLOAT16", ZT_DTYPE_F16}},
    {11, {"DOUBLE", ZT_DTYPE_F64}, Doubles},
    {12, {"UINT32", ZT_DTYPE_U32}, Uint64s},
    {13, {"UINT64", ZT_DTYPE_U64}, Uint64s},
    {14, {"COMPLEX64", ZT_DTYPE_F32, "complex64", 64}, Floats},
    {15, {"COMPLEX128", ZT_DTYPE_F64, "complex128", 128}, Doubles},
    {16, {"BFLOAT16", ZT_DTYPE_BF16}},
    {17, {"FLOAT8E4M3FN", ZT_DTYPE_U8, "f8_e4m3fn"}},
    {18, {"FLOAT8E4M3FNUZ", ZT_DTYPE_U8, "f8_e4m3fnuz"}},
    {19, {"FLOAT8E5M2", ZT_DTYPE_U8, "f8_e5m2"}},
    {20, {"FLOAT8E5M2FNUZ", ZT_DTYPE_U8, "f8_e5m2fnuz"}},
    {21, {"UINT4", ZT_DTYPE_U8, "ztconvert.u4/1", 4}},
    {22, {"INT4", ZT_DTYPE_U8, "ztconvert.i4/1", 4}},
    {23, {"FLOAT4E2M1", ZT_DTYPE_U8, "f4_e2m1", 4}},
    {24, {"FLOAT8E8M0", ZT_DTYPE_U8, "f8_e8m0"}},
    {27, {"FLOAT6E2M3", ZT_DTYPE_U8, "ztconvert.f6_e2m3/1", 6}},
    {28, {"FLOAT6E3M2", ZT_DTYPE_U8, "ztconvert.f6_e3m2/1", 6}},
});
constexpr std::uint64_t string_code = 8;

// The occurrences of one repeated field.
struct Runs {
  Range last{};
  std::uint64_t bytes = 0;
};

struct Proto {
  Range message;
  std::string name{};
  common::Extents dims{};
  std::uint64_t code = 0;
  bool segmented = false;
  bool external = false;
  std::optional<Range> raw{};
  std::map<std::string, std::string> where{};
  std::array<Runs, Uint64s + 1> typed{};  // by field
};

void add_dims(Wire& wire, const Field& field, common::Extents& dims) {
  std::uint64_t dimension = 0;
  for (Range run = field.bytes; wire.varints(run, {&dimension, 1}) != 0;) {
    if (dimension > INT64_MAX) {
      sdk::fail(ZT_ERROR_MALFORMED, "an initializer has a negative dimension");
    }
    dims.push_back(dimension);
    wire.job().check_limit(ZT_LIMIT_RANK, dims.size(), "the rank of an initializer");
  }
}

Proto parse(Wire& wire, Range message) {
  Proto proto{message};
  while (const auto field = wire.next(message)) {
    if (field->number == Dims) {
      add_dims(wire, *field, proto.dims);
    } else if (field->number == DataType) {
      proto.code = field->value;
    } else if (field->number == Segment) {
      proto.segmented = true;
    } else if (field->number == Name) {
      proto.name = wire.text(*field);
    } else if (field->number == RawData) {
      proto.raw = Wire::body(*field);
    } else if (field->number == ExternalEntry) {
      auto [key, value] = wire.entry(*field);
      proto.where[key] = std::move(value);
    } else if (field->number == DataLocation) {
      proto.external = field->value == 1;
    } else if (field->number < proto.typed.size()) {
      Runs& runs = proto.typed[field->number];
      runs = {field->bytes, runs.bytes + field->bytes.length()};
    }
  }
  return proto;
}

void expect_length(std::uint64_t found, const sdk::Part& part) {
  if (found != part.length) {
    sdk::fail(ZT_ERROR_MALFORMED, "its shape and type need ", part.length, " bytes, but it has ",
              found);
  }
}

std::uint64_t number_in(const Proto& proto, const std::string& key, std::uint64_t fallback) {
  const auto found = proto.where.find(key);
  if (found == proto.where.end()) {
    return fallback;
  }
  const std::string& text = found->second;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the ", key, " of its external data is no count");
  }
  return number;
}

// Gives why the bytes cannot be had, or nothing.
std::string place_external(const Proto& proto, ExternalData& external, sdk::Part& part) {
  const auto location = proto.where.find("location");
  if (location == proto.where.end()) {
    sdk::fail(ZT_ERROR_MALFORMED, "its external data has no location");
  }
  const std::string name = location->second.substr(location->second.starts_with("./") ? 2 : 0);
  const auto [known, is_new] = external.files.try_emplace(name);
  if (is_new) {
    known->second = external.folder.find(name);
  }
  if (!known->second) {
    return sdk::concat("its data is in '", name, "', which is missing; put it beside the model");
  }
  part.file = known->second;
  part.offset = number_in(proto, "offset", 0);
  const std::uint64_t stated = number_in(proto, "length", 0);
  expect_length(stated == 0 ? part.length : stated, part);
  return {};
}

void place_inline(const Wire& wire, const Proto& proto, const Row& row, sdk::Part& part) {
  const Runs& runs = proto.typed[row.field];
  const bool varints = row.field != Floats && row.field != Doubles;
  if (proto.raw || !varints || part.length == 0) {
    expect_length(proto.raw ? proto.raw->length() : runs.bytes, part);
  } else if (part.length / row.type.word() > runs.bytes) {
    sdk::fail(ZT_ERROR_MALFORMED, "it has fewer values than its shape needs");
  }
  if (proto.raw || part.length == 0 || (!varints && runs.last.length() == part.length)) {
    part.file = wire.file();
    part.offset = proto.raw.value_or(runs.last).begin;
  } else {
    part.reader = std::make_shared<TypedReader>(
        wire, TypedValues{proto.message, row.field, varints, row.type.word(), part.length});
  }
}

sdk::Tensor make_tensor(const Wire& wire, const Proto& proto, ExternalData& external) {
  sdk::Tensor tensor{.name = proto.name, .shape = proto.dims};
  const auto* row = std::ranges::find(rows, proto.code, &Row::code);
  if (row == rows.end()) {
    tensor.native_type = proto.code == string_code ? "STRING" : std::to_string(proto.code);
    tensor.unreadable = sdk::concat("its ONNX type ", tensor.native_type, " cannot be read");
    return tensor;
  }
  tensor.native_type = row->type.name;
  sdk::in_tensor(proto.name, [&] {
    sdk::Part part = row->type.part(common::array_length(proto.dims, row->type));
    if (proto.segmented) {
      tensor.unreadable = "it is one segment of a larger tensor";
    } else if (proto.external) {
      tensor.unreadable = place_external(proto, external, part);
    } else if (row->type.bits() == 6 && !proto.raw) {
      tensor.unreadable = "its 6-bit values are not packed; save them as raw_data";
    } else {
      place_inline(wire, proto, *row, part);
    }
    if (tensor.unreadable.empty()) {
      tensor.parts = {std::move(part)};
    }
  });
  return tensor;
}

bool is_weight(const Proto& proto) {
  const auto* row = std::ranges::find(rows, proto.code, &Row::code);
  return row != rows.end() && row->type.name.find("INT") == std::string_view::npos &&
         row->type.name != "BOOL" && sdk::element_count(proto.dims).value_or(2) > 1;
}

}  // namespace

sdk::Tensor read_initializer(Wire& wire, Range message, ExternalData& external) {
  return make_tensor(wire, parse(wire, message), external);
}

std::optional<sdk::Tensor> read_constant(Wire& wire, Range attribute, const std::string& name,
                                         ExternalData& external) {
  constexpr std::uint32_t tensor_field = 5;
  constexpr std::uint32_t floats_field = 7;
  std::uint64_t float_bytes = 0;
  for (Range rest = attribute; const auto field = wire.next(rest);) {
    if (field->number == tensor_field) {
      Proto proto = parse(wire, Wire::body(*field));
      proto.name = name;
      return is_weight(proto) ? std::optional(make_tensor(wire, proto, external)) : std::nullopt;
    }
    float_bytes += field->number == floats_field ? field->bytes.length() : 0;
  }
  const std::uint64_t count = float_bytes / sizeof(float);
  if (count <= 1) {
    return std::nullopt;
  }
  const common::ElementType& type = rows.front().type;
  sdk::Part part = type.part(count * type.word());
  part.reader = std::make_shared<TypedReader>(
      wire, TypedValues{attribute, floats_field, false, type.word(), part.length});
  return sdk::Tensor{
      .name = name, .shape = {count}, .parts = {part}, .native_type = std::string(type.name)};
}

sdk::Tensor read_sparse_initializer(Wire& wire, Range message) {
  constexpr std::uint32_t values_field = 1;
  constexpr std::uint32_t dims_field = 3;
  sdk::Tensor tensor{.unreadable = "it is a sparse initializer, and only dense ones can be read"};
  while (const auto field = wire.next(message)) {
    if (field->number == values_field) {
      tensor.name = parse(wire, Wire::body(*field)).name;
    } else if (field->number == dims_field) {
      add_dims(wire, *field, tensor.shape);
    }
  }
  return tensor;
}

}  // namespace zt::onnx
