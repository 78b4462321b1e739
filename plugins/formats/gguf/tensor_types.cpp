#include "gguf/tensor_types.hpp"

#include <algorithm>
#include <charconv>
#include <locale>
#include <numeric>

#include "common/refusals.hpp"
#include "zt/sdk/hints.hpp"
#include "zt/sdk/source.hpp"

namespace zt::gguf {
namespace {

using sdk::Value;

struct PlainType {
  std::uint32_t id;
  zt_dtype dtype;
};

constexpr std::array<PlainType, 8> plain_types = {{{0, ZT_DTYPE_F32},
                                                   {1, ZT_DTYPE_F16},
                                                   {24, ZT_DTYPE_I8},
                                                   {25, ZT_DTYPE_I16},
                                                   {26, ZT_DTYPE_I32},
                                                   {27, ZT_DTYPE_I64},
                                                   {28, ZT_DTYPE_F64},
                                                   {30, ZT_DTYPE_BF16}}};

// "Q4_K" for "gguf.q4_k/1", and "F32" for "f32".
std::string native_name(std::string_view id) {
  id = id.substr(0, id.find('/'));
  std::string name(id.substr(id.rfind('.') + 1));
  std::use_facet<std::ctype<char>>(std::locale::classic())
      .toupper(name.data(), name.data() + name.size());
  return name;
}

zt_dtype dtype_in(const Value& description) {
  return sdk::parse_dtype(sdk::text_or(description["dtype"], "")).value_or(ZT_DTYPE_U8);
}

TensorType plain_type(zt_dtype dtype) {
  return {
      .pattern = {.parts = {{.dtype = dtype}}, .native_type = native_name(sdk::dtypes[dtype].name)},
      .block_bytes = sdk::dtypes[dtype].width};
}

TensorType logical_type(const Value& profile) {
  const std::string id(profile["id"].as_text());
  const std::uint64_t bits = profile["bits"].as_unsigned();
  const std::uint64_t elements = 8 / std::gcd(bits, 8U);
  return {.pattern = {.parts = {{.dtype = dtype_in(profile), .type = id}},
                      .native_type = native_name(id)},
          .block_elements = elements,
          .block_bytes = elements * bits / 8};
}

TensorType block_type(const Value& profile) {
  const std::string id(profile["id"].as_text());
  const Value part = profile["parts"].item(0);
  return {.pattern = {.layout = id,
                      .attributes = profile["attributes"],
                      .parts = {{.name = std::string(part["name"].as_text()),
                                 .dtype = dtype_in(part),
                                 .type = sdk::text_or(part["type"], "")}},
                      .native_type = native_name(id)},
          .block_elements = profile["block_elements"].as_unsigned(),
          .block_bytes = part["block_bytes"].as_unsigned()};
}

TensorType unknown_type(std::uint32_t id) {
  return {.pattern = {.layout = sdk::concat("gguf.type_", id, "/1"),
                      .native_type = sdk::concat("type ", id),
                      .unreadable = sdk::concat(
                          "its ggml type ", id,
                          " is unknown (removed, newer than this program, or a fork's), and so is "
                          "its size; add a profile with that gguf alias")}};
}

// Any other layout, such as one with a scale for each row.
TensorType type_with_parts(const Value& profile) {
  const std::string id(profile["id"].as_text());
  return {.pattern = {.layout = id,
                      .attributes = profile["attributes"],
                      .native_type = native_name(id)},
          .block_elements = sdk::number_or(profile["block_elements"], 1),
          .has_parts = true};
}

bool is_one_run_of_blocks(const Value& profile) {
  return profile["parts"].size() == 1 && sdk::number_or(profile["block_elements"], 0) != 0 &&
         sdk::number_or(profile["parts"].item(0)["block_bytes"], 0) != 0;
}

TensorType look_up(const sdk::Job& job, std::uint32_t id) {
  for (const PlainType& plain : plain_types) {
    if (plain.id == id) {
      return plain_type(plain.dtype);
    }
  }
  const Value profile = job.find_profile("gguf", std::to_string(id));
  if (sdk::number_or(profile["bits"], 0) != 0) {
    return logical_type(profile);
  }
  if (sdk::text_or(profile["kind"], "") != "layout") {
    return unknown_type(id);
  }
  return is_one_run_of_blocks(profile) ? block_type(profile) : type_with_parts(profile);
}

}  // namespace

void TensorType::check_rows(std::string_view tensor, std::span<const std::uint64_t> shape,
                            zt_error_kind kind) const {
  const std::uint64_t row = shape.empty() ? 1 : shape.back();
  if (row % block_elements != 0) {
    sdk::fail_tensor(tensor, kind, "its rows have ", row, " elements, and GGUF needs whole ",
                     pattern.native_type, " blocks of ", block_elements);
  }
}

const TensorType& TensorTypes::find(std::uint32_t id) {
  auto known = types_.find(id);
  if (known == types_.end()) {
    known = types_.emplace(id, look_up(job_, id)).first;
    known->second.pattern.native_reversed = true;
  }
  return known->second;
}

std::vector<sdk::Part> TensorTypes::parts_of(const TensorType& type, std::string_view tensor,
                                             std::span<const std::uint64_t> shape) const {
  try {
    return sdk::parts_of(job_,
                         {.shape = {shape.begin(), shape.end()}, .layout = type.pattern.layout});
  } catch (const sdk::Error& error) {
    sdk::fail_tensor(tensor, error.kind,
                     "GGUF stores only its shape and type, which do not give the parts of ",
                     type.pattern.layout, ": ", error.what());
  }
}

std::vector<std::size_t> TensorTypes::part_order(const sdk::Tensor& tensor, std::uint32_t id) {
  if (!find(id).has_parts) {
    return {0};
  }
  std::vector<std::size_t> order;
  for (const sdk::Part& implied : parts_of(find(id), tensor.name, tensor.shape)) {
    const sdk::Part* part = tensor.find(implied.name);
    if (part == nullptr || part->dtype != implied.dtype || part->length != implied.length) {
      common::refuse_type(tensor, "GGUF");
    }
    order.push_back(part - tensor.parts.data());
  }
  return order;
}

std::uint32_t TensorTypes::id_of(const sdk::Tensor& tensor) {
  const sdk::Part& part = tensor.parts.at(0);
  if (tensor.layout == "dense" && part.type.empty()) {
    for (const PlainType& plain : plain_types) {
      if (plain.dtype == part.dtype) {
        return plain.id;
      }
    }
    common::refuse_type(tensor, "GGUF");
  }
  const auto [known, is_new] = ids_.try_emplace({tensor.layout, part.type});
  if (is_new) {
    const std::string alias = sdk::text_or(common::alias_of(job_, tensor, "gguf"), "");
    const auto parsed = std::from_chars(alias.data(), alias.data() + alias.size(), known->second);
    if (parsed.ec != std::errc() || find(known->second).pattern.layout != tensor.layout) {
      common::refuse_type(tensor, "GGUF");
    }
  }
  find(known->second).check_rows(tensor.name, tensor.shape, ZT_ERROR_UNSUPPORTED);
  return known->second;
}

}  // namespace zt::gguf
